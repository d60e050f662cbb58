"""A queue's numbers. They change with its items, so reading them costs the same at any size."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from workyard.kit import database
from workyard.kit.database import Connection, Reader
from workyard.kit.service import Service

PER_MINUTE = ("added", "ended_well", "ended_badly")
PER_PLACE = (
    *("ready", "deferred", "in_progress"),
    *("successful", "failed", "abandoned", "retried", "deleted"),
)
_HAS_RESULT = "ended_as IS NOT NULL AND abandoned_because IS NULL"

OF_FINAL_ITEMS = frozendict(
    {status: f"count(*) FILTER (WHERE status = '{status}')" for status in PER_PLACE[3:]}
    | {
        "business_failures": "count(*) FILTER (WHERE error_type = 'business')",
        "application_failures": "count(*) FILTER (WHERE error_type = 'application')",
        "timed": f"count(*) FILTER (WHERE {_HAS_RESULT})",
        "microseconds": "coalesce(sum((1e6 * date_part('epoch', ended_at - started_at))::bigint) "
        f"FILTER (WHERE {_HAS_RESULT}), 0)",
    }
)
"""What rows of `outcome` add to each number."""

_OF_ANY_ITEMS = OF_FINAL_ITEMS | {
    "ready": "count(*) FILTER (WHERE NOT deferred)",
    "deferred": "count(*) FILTER (WHERE deferred)",
    "in_progress": "count(*) FILTER (WHERE status = 'in_progress')",
}
NUMBERS = (*PER_MINUTE, *_OF_ANY_ITEMS)
TOTALS = ", ".join(f"coalesce(sum({name}), 0)::bigint AS {name}" for name in NUMBERS)
MINUTES_KEPT = 7 * 24 * 60


def adding(source: str, queue_id: str = "$1", **amounts: str) -> str:
    """The statement that adds these SQL expressions, read from `source`, to the numbers."""
    sums = (f"{name} = counter.{name} + excluded.{name}" for name in amounts if name in NUMBERS)
    return f"""
        INSERT INTO counter (queue_id, {", ".join(amounts)})
        SELECT {queue_id}, {", ".join(amounts.values())} {source}
        ON CONFLICT (queue_id, slot, minute) DO UPDATE SET {", ".join(sums)}
        """


_COUNT = adding(
    "FROM item_view WHERE queue_id = $1 AND id = ANY ($2)",
    **{name: f"$3::integer * {amount}" for name, amount in _OF_ANY_ITEMS.items()},
)


@asynccontextmanager
async def recounting(db: Connection, queue_id: int, ids: list[int]) -> AsyncIterator[None]:
    """Keep the numbers right through any change to these items, which the caller has locked."""
    await db.execute(_COUNT, queue_id, ids, -1)
    yield
    await db.execute(_COUNT, queue_id, ids, 1)


async def items_in(db: Reader, queue_id: int) -> int:
    statement = f"SELECT sum({' + '.join(PER_PLACE)})::bigint FROM counter WHERE queue_id = $1"
    return await db.fetchval(statement, queue_id) or 0


async def fold_past_minutes(service: Service) -> None:
    async with service.db.transaction() as db:
        await database.lock(db, "counters")
        await db.execute(
            f"""
            WITH past AS (
                DELETE FROM counter WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM counter
                    WHERE slot <> 0 AND minute < date_trunc('minute', now())
                    FOR UPDATE SKIP LOCKED))
                RETURNING *
            ), by_minute AS (
                INSERT INTO minute_count AS kept
                SELECT queue_id, minute, sum(added), sum(ended_well), sum(ended_badly)
                FROM past GROUP BY queue_id, minute
                ON CONFLICT (queue_id, minute) DO UPDATE SET
                    {", ".join(f"{name} = kept.{name} + excluded.{name}" for name in PER_MINUTE)}
            )
            {
                adding(
                    "FROM past GROUP BY queue_id",
                    "queue_id",
                    slot="0",
                    minute="'-infinity'::timestamptz",
                    **{name: f"sum({name})" for name in NUMBERS},
                )
            }
            """
        )
        await db.execute(
            """
            DELETE FROM minute_count WHERE ctid = ANY (ARRAY(
                SELECT old.ctid FROM queue, LATERAL (
                    SELECT ctid FROM minute_count
                    WHERE queue_id = queue.id AND minute < now() - make_interval(mins => $1)
                    OFFSET 0) AS old))
            """,
            MINUTES_KEPT,
        )
