"""Removing old items, and what is no longer needed to notice repeats."""

from datetime import datetime

from asyncpg import Record

from workyard.contracts import limits
from workyard.contracts.documents import NULL, encode
from workyard.contracts.items import NewItem
from workyard.contracts.values import DAY
from workyard.item_state import counters, item_log, jobs, reading
from workyard.item_state.planning import content_digest
from workyard.item_state.queues import StoredQueue
from workyard.kit import database
from workyard.kit.database import Connection, columns
from workyard.kit.service import Service

_AT_ONCE = 10_000
_FORGOTTEN_AFTER = (
    ("request", "created_at", DAY),
    ("retired_key", "retired_at", 30 * DAY),
    ("ended_job", "created_at", jobs.REMEMBERED_SECONDS),
    ("job_fact", "created_at", jobs.REMEMBERED_SECONDS),
)
_OF_A_QUEUE = (
    *("running", "ready", "deferred", "outcome", "item", "history", "comment"),
    *("taken_reference", "retired_key", "counter", "minute_count"),
)


async def _delete_all(service: Service, table: str, condition: str, argument: int) -> None:
    rows = f"SELECT ctid FROM {table} WHERE {condition} FOR UPDATE SKIP LOCKED"
    await database.delete_in_rounds(service.db, table, rows, argument, at_once=_AT_ONCE)


async def forget_old_records(service: Service) -> None:
    for table, column, seconds in _FORGOTTEN_AFTER:
        await _delete_all(service, table, f"{column} < now() - make_interval(secs => $1)", seconds)
    for (queue_id,) in await service.db.fetch("SELECT id FROM dropped_queue"):
        for table in _OF_A_QUEUE:
            await _delete_all(service, table, "queue_id = $1", queue_id)
        # Rows that were locked just now are met in a later round.
        await service.db.fetchval(
            "DELETE FROM dropped_queue WHERE id = $1 AND dropped_at < now() - interval '5 minutes'",
            queue_id,
        )


async def remove_old_items(service: Service) -> None:
    for row in await service.db.fetch(
        "SELECT *, now() - make_interval(secs => retention) AS cutoff FROM queue "
        "WHERE retention IS NOT NULL"
    ):
        queue, after = StoredQueue.of(row), 0
        folder = await service.directory.folder_name(queue.tenant_id, queue.folder_id) or ""
        while chains := await _next_chains(service, queue, after, row["cutoff"]):
            after = chains[-1]["id"]
            if old := [*chain["ids"] for chain in chains if chain["ids"]]:
                async with service.db.transaction() as db:
                    removed = await _remove(db, queue, folder, old, row["cutoff"])
                item_log.tell(service, "item.removed", queue.about(), removed)


async def _next_chains(
    service: Service, queue: StoredQueue, after: int, cutoff: datetime
) -> list[Record]:
    """Walk the final items by id, for as long as some of them arrived before the cutoff."""
    rows = await service.db.fetch(
        f"""
        SELECT o.id, i.created_at < $3 AS may_be_old,
               CASE WHEN i.first_id IS NULL AND o.ended_at < $3
                    THEN o.id || ARRAY(SELECT id FROM item WHERE first_id = o.id) END AS ids
        FROM (SELECT id, ended_at FROM outcome WHERE queue_id = $1 AND id > $2
              ORDER BY id LIMIT {limits.PAGE_ITEMS}) AS o,
             LATERAL (SELECT * FROM item WHERE queue_id = $1 AND id = o.id OFFSET 0) AS i
        """,
        *(queue.id, after, cutoff),
    )
    return rows if any(row["may_be_old"] for row in rows) else []


async def _remove(
    db: Connection, queue: StoredQueue, folder: str, ids: list[int], cutoff: datetime
) -> list[int]:
    """Remove the chains among these whose every attempt is final, old and awaits no review."""
    await database.lock(db, f"retention {queue.id}")
    these = "queue_id = $1 AND id = ANY ($2)"
    await db.execute(f"SELECT FROM outcome WHERE {these} ORDER BY id FOR UPDATE", queue.id, ids)
    chains = await db.fetch(
        f"""
        SELECT first_id, array_agg(id) AS ids, min(key) AS key FROM item_view WHERE {these}
        GROUP BY first_id
        HAVING every(coalesce(ended_at < $3, false) AND NOT (
                   (status = 'abandoned' OR status = 'failed' AND reviewer IS NOT NULL)
                   AND review_status <> 'verified'))
           AND count(*) = 1 + (SELECT count(*) FROM item WHERE item.first_id = item_view.first_id)
        """,
        *(queue.id, ids, cutoff),
    )
    await _retire_keys(db, queue, folder, [chain["first_id"] for chain in chains if chain["key"]])
    ids = [*chain["ids"] for chain in chains]
    async with counters.recounting(db, queue.id, ids):
        await db.execute(
            f"""
            WITH h AS (DELETE FROM history WHERE queue_id = $1 AND item_id = ANY ($2)),
                 c AS (DELETE FROM comment WHERE queue_id = $1 AND item_id = ANY ($2)),
                 o AS (DELETE FROM outcome WHERE {these})
            DELETE FROM item WHERE {these}
            """,
            *(queue.id, ids),
        )
    return ids


async def _retire_keys(db: Connection, queue: StoredQueue, folder: str, ids: list[int]) -> None:
    while rows := await reading.load_rows(db, [(queue.id, item_id) for item_id in ids]):
        loaded, ids = ids[: len(rows)], ids[len(rows) :]
        sent = {
            row["id"]: row
            for row in await db.fetch(
                "SELECT reference, priority::text, defer_until, deadline, sent_digest, id "
                "FROM item WHERE queue_id = $1 AND id = ANY ($2)",
                *(queue.id, loaded),
            )
        }
        retired = []
        for row in rows:
            item, first = reading.as_item(row, queue.name, folder), sent[row["id"]]
            digest = first["sent_digest"] or content_digest(NewItem(item.payload, *first[:4]))
            item.payload, item.output, item.progress, item.late_result = NULL, NULL, None, None
            item.error = item.error and type(item.error)(item.error.type)
            retired.append((item.key, item.id, digest, encode(item)))
        await db.execute(
            "INSERT INTO retired_key (queue_id, key, item_id, digest, item) "
            "SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bytea[], $5::json[])",
            *(queue.id, *columns(retired, 4)),
        )
