"""A job's output on its way to the server, bounded however much the job prints."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from contextlib import suppress

from workyard.contracts import limits

TAIL_BYTES = limits.MIB // 2
_CUT_NOTICE = "\n[The log is too long, so {:,} bytes were cut from its middle here.]\n"
_HEAD_BYTES = limits.JOB_LOG_BYTES - TAIL_BYTES - len(_CUT_NOTICE.format(2**64))
# Even if JSON escapes every character, a chunk passes the 1 MB that proxies commonly allow.
_CHUNK_CHARACTERS = 128 * 1024
_COALESCE_SECONDS = 0.3


class JobLog:
    """The head is passed on as it comes. The tail waits for the end, which decides what it is."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unsent: list[str] = []
        self._head_room = _HEAD_BYTES
        self._tail = bytearray()
        self._bytes_past_head = 0
        self._changed = asyncio.Event()
        self._closed = asyncio.Event()

    def write(self, data: bytes) -> None:
        self._keep(self._decoder.decode(data))

    def close(self) -> None:
        self._keep(self._decoder.decode(b"", final=True))
        tail = _whole_characters(self._tail)
        if cut := self._bytes_past_head - len(tail.encode()):
            self._unsent.append(_CUT_NOTICE.format(cut))
        self._unsent.append(tail)
        self._closed.set()
        self._changed.set()

    async def chunks(self) -> AsyncIterator[str]:
        """Yield the text as it comes, a few times a second at most, until the log is closed."""
        while self._unsent or not self._closed.is_set():
            await self._changed.wait()
            text = "".join(self._unsent)
            self._unsent.clear()
            if not self._closed.is_set():
                self._changed.clear()
            for start in range(0, len(text), _CHUNK_CHARACTERS):
                yield text[start : start + _CHUNK_CHARACTERS]
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closed.wait(), _COALESCE_SECONDS)

    def _keep(self, text: str) -> None:
        # The bound counts what is stored, and a replacement character takes three bytes.
        data = text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode()
        if head := _whole_characters(data[: self._head_room]):
            self._unsent.append(head)
            self._changed.set()
        self._head_room = max(0, self._head_room - len(data))
        rest = data[len(head.encode()) :]
        self._bytes_past_head += len(rest)
        self._tail += rest
        del self._tail[:-TAIL_BYTES]


def _whole_characters(data: bytes | bytearray) -> str:
    """Decode a slice of valid UTF-8, without the character that the slicing split."""
    return data.decode(errors="ignore")
