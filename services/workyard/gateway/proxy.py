"""Streaming a request to a service in another process, and its reply back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send
from yarl import URL

from workyard.contracts import limits
from workyard.contracts.errors import UnavailableError, WorkyardError
from workyard.kit import problems
from workyard.kit.peers import Peers

_REQUEST_HEADERS = ("authorization", "content-type", "content-length", "traceparent")
_REPLY_HEADERS = frozenset(
    {b"content-type", b"content-length", b"retry-after", b"www-authenticate", b"allow"}
)
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=limits.WAIT_SECONDS + 90)
_SENT_WHOLE_BYTES = 64 * 1024


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_TIMEOUT,
        skip_auto_headers=("accept-encoding", "content-type", "user-agent"),
    )


class Proxy:
    def __init__(self, session: aiohttp.ClientSession, peers: Peers, service: str) -> None:
        self._session = session
        self._peers = peers
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body_read = asyncio.Event()
        async with asyncio.TaskGroup() as race:

            async def hang_up_when_the_caller_does() -> None:
                await body_read.wait()
                await receive()
                race.cancel()

            race.create_task(hang_up_when_the_caller_does())
            try:
                with suppress(ClientDisconnect):
                    await self._forward(request, body_read, send)
            except WorkyardError as error:
                await problems.respond(error)(scope, receive, send)
            race.cancel()

    async def _forward(self, request: Request, body_read: asyncio.Event, send: Send) -> None:
        async def chunks() -> AsyncIterator[bytes]:
            async for chunk in request.stream():
                yield chunk
            body_read.set()

        body: bytes | AsyncIterator[bytes] = chunks()
        size = int(request.headers.get("content-length", 0))
        if size <= _SENT_WHOLE_BYTES and "transfer-encoding" not in request.headers:
            body = await request.body()
            body_read.set()
        target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
        if self._session.closed:  # A process that fails still reads its open connections.
            raise UnavailableError("stopping", "The gateway is stopping. Try again shortly.")
        try:
            reply = await self._session.request(
                request.method,
                URL(self._peers.url_of(self._service) + target.decode("latin-1"), encoded=True),
                data=body or None,
                headers={n: request.headers[n] for n in _REQUEST_HEADERS if n in request.headers},
                allow_redirects=False,
            )
        except aiohttp.ClientError, TimeoutError:
            detail = f"The gateway cannot reach {self._service}. Try again shortly."
            raise UnavailableError("service_unavailable", detail) from None
        async with reply:
            headers = [(n.lower(), v) for n, v in reply.raw_headers if n.lower() in _REPLY_HEADERS]
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            # A reply that breaks off is left unfinished, so that the caller sees it break off.
            with suppress(aiohttp.ClientError, TimeoutError):
                async for chunk in reply.content.iter_any():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                await send({"type": "http.response.body"})
