"""Holding a call open until there is something to say."""

import asyncio
import time
from collections.abc import AsyncGenerator, Hashable
from contextlib import aclosing

from workyard.kit.access import Call, check_still_valid, end_of


def attempts(
    call: Call, topic: str, seconds: float, *, line: Hashable = None
) -> aclosing[AsyncGenerator[None]]:
    """Yield at once, at each wake-up, and at the end. Never for a caller that has gone."""
    return aclosing(_attempts(call, topic, seconds, line))


async def _attempts(call: Call, topic: str, seconds: float, line: Hashable) -> AsyncGenerator[None]:
    service = call.service
    deadline = time.monotonic() + seconds
    with service.wakeups.watch(topic, line=line) as bell:
        # The body has been read, so the only message left to receive is the disconnect.
        gone = asyncio.ensure_future(call.request.receive())
        gone.add_done_callback(lambda _: bell.rung.set())
        try:
            await asyncio.sleep(0)
            has_looked = False
            while not gone.done():
                check_still_valid(service, call.caller)
                # One that is not first in its line was woken only to check its key.
                if not has_looked or bell.is_first or time.monotonic() >= deadline:
                    has_looked = True
                    yield
                if service.stopping or (left := deadline - time.monotonic()) <= 0:
                    return
                await bell.wait(min(left, end_of(service, call.caller) - time.time()))
        finally:
            gone.cancel()
