"""What a queue holds, how fast it moves, and when it will be done."""

from datetime import datetime, timedelta
from typing import Annotated

from asyncpg import Record
from fastapi import Query

from workyard.contracts.errors import not_found
from workyard.contracts.internal import QueueCounts
from workyard.contracts.models import ListQuery, Name, Page
from workyard.contracts.queues import MinuteCounts, QueueStats
from workyard.contracts.values import name_key
from workyard.item_state import counters, deadlines, deferral
from workyard.item_state.queues import definitions
from workyard.kit import listing
from workyard.kit.access import AskedByPeer, Call, Viewer
from workyard.kit.filtering import by_name, columns
from workyard.kit.routing import api_router, internal_router

routes = api_router("Queues")
internal = internal_router("item-state")

_PACE = timedelta(minutes=15)
_FARTHEST_FORECAST = timedelta(days=3650)

# An item that was deferred has been ready since its time came, however early it arrived.
OLDEST_READY = """
    extract(epoch FROM clock_timestamp() - least(
        (SELECT created_at FROM item WHERE queue_id = queue.id AND id = (
            SELECT id FROM ready WHERE queue_id = queue.id AND defer_until IS NULL
            ORDER BY id LIMIT 1)),
        (SELECT greatest(defer_until, (SELECT created_at FROM item
                                       WHERE queue_id = queue.id AND id = ready.id))
         FROM ready WHERE queue_id = queue.id AND defer_until IS NOT NULL
         ORDER BY defer_until LIMIT 1)))::float8
    """
_NUMBERS = f"""
    SELECT queue.id, queue.name AS queue, queue.paused, totals.*, clock_timestamp() AS now,
           CASE WHEN totals.ready > 0 THEN {OLDEST_READY} END AS oldest_ready_seconds
    """
FROM_TOTALS = f"""
    FROM queue, LATERAL (SELECT {counters.TOTALS} FROM counter WHERE queue_id = queue.id) AS totals
    """
_STATS = f"""
    {_NUMBERS}, {deferral.next_due("queue.id")} AS next_ready_at,
    {deadlines.EARLIEST_WAITING} AS next_deadline {FROM_TOTALS}
    """

Minutes = Annotated[int, Query(ge=0, le=counters.MINUTES_KEPT, description="For `per_minute`")]


class StatsQuery(ListQuery):
    minutes: Minutes = 60


@routes.get("/queues/{name}/stats")
async def get_queue_stats(call: Viewer, name: Name, minutes: Minutes = 60) -> QueueStats:
    queue = await definitions.find(call.service.db, call, name)
    rows = await call.service.db.fetch(f"{_STATS} WHERE id = $1", queue["id"])
    for stats in await _complete(call, rows, minutes):
        return stats
    raise not_found("queue", name)


@routes.get("/queue-stats")
async def list_queue_stats(call: Viewer, query: Annotated[StatsQuery, Query()]) -> Page[QueueStats]:
    """The statistics of every queue in the folder."""
    place = {"tenant_id": call.tenant.id, "folder_id": call.folder.id}
    known = columns(
        id=int, queue=by_name("name_key"), paused=bool, ready=int, in_progress=int, failed=int
    )
    found = await listing.find(call.service.db, _STATS, place, query, known)
    return found.page(await _complete(call, found.rows, query.minutes))


@internal.get("/counts")
async def read_counts(
    service: AskedByPeer, tenant_id: int, folder_id: int, queue: str
) -> QueueCounts:
    row = await service.db.fetchrow(
        f"{_NUMBERS} {FROM_TOTALS} WHERE tenant_id = $1 AND folder_id = $2 AND name_key = $3",
        *(tenant_id, folder_id, name_key(queue)),
    )
    if row is None:
        raise not_found("queue", queue)
    return QueueCounts(
        queue_id=row["id"],
        ready=0 if row["paused"] else row["ready"],
        in_progress=row["in_progress"],
        added=row["added"],
        paused=row["paused"],
        oldest_ready_seconds=None if row["paused"] else row["oldest_ready_seconds"],
    )


async def _complete(call: Call, rows: list[Record], minutes: int) -> list[QueueStats]:
    shown = timedelta(minutes=minutes)
    by_queue: dict[int, list[MinuteCounts]] = {row["id"]: [] for row in rows}
    for queue_id, minute, added, well, badly in await call.service.db.fetch(
        """
        SELECT queue_id, minute, sum(added)::bigint, sum(ended_well)::bigint,
               sum(ended_badly)::bigint
        FROM (SELECT queue_id, minute, added, ended_well, ended_badly FROM counter
              UNION ALL SELECT * FROM minute_count) AS counts
        WHERE queue_id = ANY ($1) AND minute > now() - $2::interval
          AND added + ended_well + ended_badly > 0
        GROUP BY queue_id, minute ORDER BY minute
        """,
        list(by_queue),
        max(shown, _PACE),
    ):
        counts = MinuteCounts(minute=minute, added=added, successful=well, failed=badly)
        by_queue[queue_id].append(counts)
    return [_stats(row, by_queue[row["id"]], shown) for row in rows]


def _stats(row: Record, minutes: list[MinuteCounts], shown: timedelta) -> QueueStats:
    fields = {name: value for name, value in row.items() if name in QueueStats.model_fields}
    backlog = row["ready"] + row["in_progress"]
    return QueueStats(
        **fields,
        new=row["ready"] + row["deferred"],
        average_seconds=row["microseconds"] / row["timed"] / 1e6 if row["timed"] else None,
        forecast_done_at=None if row["paused"] else forecast(backlog, minutes, row["now"]),
        per_minute=[counts for counts in minutes if counts.minute > row["now"] - shown],
    )


def forecast(backlog: int, minutes: list[MinuteCounts], now: datetime) -> datetime | None:
    """When the backlog is done, if items keep ending at their recent pace."""
    busy = [each for each in minutes if each.minute > now - _PACE and each.successful + each.failed]
    if not backlog or not busy:
        return None
    ended = sum(each.successful + each.failed for each in busy)
    seconds = (now - busy[0].minute).total_seconds() * backlog / ended
    return now + timedelta(seconds=min(seconds, _FARTHEST_FORECAST.total_seconds()))
