"""JSON replies. A large one is held until its client reads it, so their total is bounded."""

import asyncio
from contextlib import suppress
from typing import Any, override

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from workyard.contracts import limits
from workyard.contracts.documents import encode

_PIECE_BYTES = limits.MIB
_UNSENT_BYTES = 4 * limits.MESSAGE_BYTES

_unsent: dict[asyncio.Timeout, int] = {}
"""The replies on their way, the one that has stood still the longest first."""


class _LargeReply(Response):
    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = memoryview(self.body)
        while sum(_unsent.values()) + len(body) > _UNSENT_BYTES and _unsent:
            stalled = next(iter(_unsent))
            del _unsent[stalled]
            stalled.reschedule(0)  # Its client sees the reply break off, and can ask again.
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as sending:
                try:
                    for start in range(0, len(body), _PIECE_BYTES):
                        _unsent.pop(sending, None)
                        _unsent[sending] = len(body)
                        piece, more = body[start:][:_PIECE_BYTES], start + _PIECE_BYTES < len(body)
                        await send(
                            {"type": "http.response.body", "body": bytes(piece), "more_body": more}
                        )
                finally:
                    _unsent.pop(sending, None)


def reply(value: Any, status: int = 200) -> Response:
    body = encode(value)
    kind = _LargeReply if len(body) > _PIECE_BYTES else Response
    return kind(body, status, media_type="application/json")
