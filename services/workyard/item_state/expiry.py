"""Abandoning items whose holder has gone silent, or has ended."""

import time
from collections import defaultdict
from functools import cache
from typing import Any

from workyard.contracts import limits
from workyard.contracts.items import Report
from workyard.item_state.exchange import Exchange
from workyard.item_state.queues import StoredQueue
from workyard.kit.keys import Caller
from workyard.kit.service import Service
from workyard.kit.tracing import new_traceparent

TOPIC = "leases"
_WORKYARD = Caller(role="service", user="workyard")
_SILENT = "Its worker gave no sign of life in time."

# After an outage a worker gets one more lease, but no more than the grace, to be heard again.
_EXPIRES_AT = """(
    SELECT greatest(seen_at + make_interval(secs => least(lease, abandon_after)),
                    $1::timestamptz + make_interval(secs => least(lease, abandon_after, $2)))
    FROM queue WHERE queue.id = running.queue_id)"""


@cache
def _next_check(_service: Service) -> list[float]:
    return [0.0]


def expect(service: Service, lease: float) -> None:
    """Wake the timer if it would sleep past the end of a lease that starts now."""
    if time.monotonic() + lease < _next_check(service)[0]:
        service.wakeups.ring_here(TOPIC)


async def abandon_silent_items(service: Service) -> float | None:
    _next_check(service)[0] = time.monotonic() + service.config.sleep_cap
    steady_since = await service.directory.steady_since(service.db)
    if steady_since is None or service.config.hold:
        return service.config.directory_interval
    clock = steady_since, service.config.outage_grace
    seconds: float | None = await service.db.fetchval(
        f"SELECT extract(epoch FROM min({_EXPIRES_AT}) - clock_timestamp())::float8 FROM running",
        *clock,
    )
    if seconds is None:
        return None
    if seconds <= 0:
        await abandon(service, _SILENT, None, f"{_EXPIRES_AT} <= clock_timestamp()", *clock)
    _next_check(service)[0] = time.monotonic() + min(seconds, service.config.sleep_cap)
    return seconds


async def abandon(
    service: Service, reason: str, traceparent: str | None, condition: str, *arguments: Any
) -> int:
    """Abandon some of the running items that meet an SQL condition. Return how many."""
    exchanges = []
    async with service.db.transaction() as db:
        by_queue: dict[int, list[Report]] = defaultdict(list)
        for queue_id, item_id, claim in await db.fetch(
            f"""
            SELECT queue_id, id, claim FROM running
            WHERE {condition} AND (SELECT true FROM queue WHERE queue.id = running.queue_id)
            ORDER BY id LIMIT {limits.PAGE_ITEMS} FOR UPDATE
            """,
            *arguments,
        ):
            by_queue[queue_id].append(Report(item_id, "failed", claim))
        for queue_id, reports in sorted(by_queue.items()):
            [row] = await db.fetch("SELECT * FROM enter_queue($1, NULL, NULL, NULL)", queue_id)
            trace = traceparent or new_traceparent()
            exchanges.append(
                Exchange(StoredQueue.of(row), _WORKYARD, trace, reports, abandoned_because=reason)
            )
            await exchanges[-1].run(db)
    for exchange in exchanges:
        exchange.announce(service)
    return sum(map(len, by_queue.values()))
