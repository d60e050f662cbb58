"""A tenant's share of a service's connections, so that its crowd never keeps others waiting."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar


class Share:
    def __init__(self, connections: int) -> None:
        self._free = asyncio.Semaphore(connections)
        self._waiting: dict[object, float] = {}

    @property
    def longest_wait(self) -> float:
        now = time.monotonic()
        return now - next(iter(self._waiting.values()), now)

    @asynccontextmanager
    async def turn(self, seconds: float) -> AsyncIterator[None]:
        self._waiting[waiter := object()] = time.monotonic()
        try:
            async with asyncio.timeout(seconds if self._free.locked() else None):
                await self._free.acquire()
        finally:
            del self._waiting[waiter]
        try:
            yield
        finally:
            self._free.release()


current: ContextVar[Share | None] = ContextVar("share", default=None)
"""Set while a tenant's request is served. Background work has none."""
