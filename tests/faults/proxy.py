"""A loopback TCP proxy that spreads connections over replicas, and can spoil them."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass

from workyard.servers import free_port

# The proxy answers a server's TCP keepalives, so it must free the server's connections itself.
# This is later than anything may take to heal.
_KEEPALIVE_SECONDS = 90


@dataclass(eq=False)
class Passage:
    ends: tuple[asyncio.StreamWriter, asyncio.StreamWriter]
    is_silent: bool = False

    def cut(self):
        for end in self.ends:
            end.transport.abort()


class Proxy:
    def __init__(self, *ports):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._ports = ports
        self._turns = itertools.count()
        self._passages = set()
        self._flowing = asyncio.Event()
        self._flowing.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self._flowing.set()
        self.cut()

    def cut(self):
        """Reset every connection, and return how many."""
        for passage in self._passages:
            passage.cut()
        return len(self._passages)

    def silence(self):
        """Drop what the open connections carry, and tell neither end of a close."""
        for passage in self._passages:
            passage.is_silent = True
            asyncio.get_running_loop().call_later(_KEEPALIVE_SECONDS, passage.cut)
        return len(self._passages)

    async def delay(self, seconds):
        self._flowing.clear()
        await asyncio.sleep(seconds)
        self._flowing.set()

    async def _serve(self, reader, writer):
        turn = next(self._turns) % len(self._ports)
        for port in self._ports[turn:] + self._ports[:turn]:
            with suppress(OSError):
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                break
        else:
            writer.transport.abort()
            return
        self._passages.add(passage := Passage((writer, far_writer)))
        try:
            await asyncio.gather(
                self._carry(passage, reader, far_writer), self._carry(passage, far_reader, writer)
            )
        finally:
            self._passages.remove(passage)
            passage.cut()

    async def _carry(self, passage, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**18):
                await self._flowing.wait()
                if not (passage.is_silent or writer.is_closing()):
                    writer.write(data)
                    await writer.drain()
        if not passage.is_silent:
            writer.close()
