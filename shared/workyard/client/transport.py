"""HTTP calls to the API: refusals become exceptions, and outages are waited out."""

import asyncio
import copy
import io
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import aiohttp
import msgspec
from tenacity import (
    AsyncRetrying,
    retry_if_exception_type,
    stop_after_delay,
    wait_random_exponential,
)
from yarl import URL

from workyard.contracts import limits
from workyard.contracts.addresses import API
from workyard.contracts.documents import encode
from workyard.contracts.errors import (
    InvalidError,
    Problem,
    TooLargeError,
    UnavailableError,
    WorkyardError,
    error_from,
)

FOREVER = math.inf
_RETRY_LATER = frozenset({408, 429, 502, 503, 504})


def _as_query(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, datetime) else value


class Transport:
    """Every call must be safe to repeat: a lost reply is answered by sending it again."""

    def __init__(
        self,
        url: str,
        key: str,
        *,
        patience: float,
        reply_seconds: float = 60,
        prefix: str = API,
        traceparent: str | None = None,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidError(
                "invalid_url", f"The URL {url!r} must start with http:// or https://."
            )
        self.url = url.rstrip("/")
        self.key = key
        self._base = str(URL(self.url)) + prefix
        self._patience = patience
        self._reply_seconds = reply_seconds
        self._headers = {"Content-Type": "application/json"}
        if traceparent:
            self._headers["traceparent"] = traceparent
        # A session works only on the loop that made it.
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}

    def twin(self) -> Transport:
        twin = copy.copy(self)
        twin._sessions = {}
        return twin

    def for_key(self, key: str, traceparent: str | None = None) -> Transport:
        """Calls with another key, over the same connections."""
        other = copy.copy(self)
        other.key = key
        if traceparent:
            other._headers = self._headers | {"traceparent": traceparent}
        return other

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        wait: float = 0,
        patience: float | None = None,
    ) -> bytes:
        """Send `body` as JSON, unless it is bytes, and return the reply's body.

        `wait` is how long the server may hold the call open.
        """
        data = body if body is None or isinstance(body, bytes) else encode(body)
        if data and len(data) > limits.MESSAGE_BYTES:
            detail = f"The request takes {len(data):,} bytes and the limit is 16 MiB."
            raise TooLargeError("request_too_large", detail)
        url = URL(self._base + path, encoded=True)
        if params:
            url = url.with_query({n: _as_query(v) for n, v in params.items() if v is not None})
        patience = self._patience if patience is None else patience
        try:
            return await self._send(method, url, data, wait)
        except UnavailableError:
            if not patience:
                raise
        # Set up only after a failure: it costs as much as a small call does.
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(UnavailableError),
            wait=wait_random_exponential(multiplier=0.1, max=2),
            stop=stop_after_delay(patience),
            reraise=True,
        )
        return await retrying(self._send, method, url, data, wait)

    async def _send(self, method: str, url: URL, data: bytes | None, wait: float) -> bytes:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            self._sessions[loop] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
        try:
            async with self._sessions[loop].request(
                method,
                url,
                # aiohttp warns of large bodies unless it can send them in pieces.
                data=io.BytesIO(data) if data and len(data) > limits.MIB else data,
                headers={"Authorization": f"Bearer {self.key}", **self._headers},
                timeout=aiohttp.ClientTimeout(total=wait + self._reply_seconds, sock_connect=10),
                allow_redirects=False,
            ) as response:
                reply = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "no reply in time"
            raise UnavailableError(
                "unreachable", f"Cannot reach Workyard at {self.url}: {cause}"
            ) from None
        if response.status < 300:
            return reply
        try:
            problem = msgspec.json.decode(reply, type=Problem)
        except msgspec.DecodeError:
            kind = UnavailableError if response.status in _RETRY_LATER else WorkyardError
            detail = f"{self.url} answered {response.status}, and not as Workyard does."
            raise kind("unexpected_reply", detail) from None
        raise error_from(problem)

    async def close(self) -> None:
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()
