"""Loading whole items."""

import copy
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from asyncpg import Record
from msgspec import Raw

from workyard.contracts import limits
from workyard.contracts.documents import NULL, decode
from workyard.contracts.errors import not_found
from workyard.contracts.items import PRIORITIES, Failure, Item, LateResult, NewItem
from workyard.item_state.queues import StoredQueue
from workyard.kit.access import Call
from workyard.kit.database import Reader, columns

_PAGE_BYTES = 12 * limits.MIB

_LOAD = f"""
    SELECT id, queue_id, status, payload::json, key, reference, priority, defer_until, deadline,
           created_at, retry_of, retry_number, first_id || later AS chain,
           coalesce((SELECT status FROM item_view AS last
                     WHERE last.queue_id = sized.queue_id AND last.id = later[cardinality(later)]),
                    status) AS final_status,
           output, claim, holder, started_at, worker, job_id, ended_at, progress, error,
           review_status, reviewer, late_result
    FROM (
        SELECT v.*, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before,
               ARRAY(SELECT id FROM item WHERE first_id = v.first_id ORDER BY retry_number) AS later
        FROM unnest($1::bigint[], $2::bigint[]) AS wanted (queue_id, id), LATERAL (
            SELECT *, octet_length(payload) + coalesce(octet_length(output::text), 0)
                      + coalesce(octet_length(error::text), 0) AS size
            FROM item_view WHERE queue_id = wanted.queue_id AND id = wanted.id OFFSET 0) AS v
    ) AS sized
    WHERE bytes_before <= {_PAGE_BYTES}
    """


def in_utc(time: datetime | None) -> datetime | None:
    return time and time.astimezone(UTC)


async def load_rows(db: Reader, places: Sequence[tuple[int, int]]) -> list[Record]:
    """Given (queue id, item id) pairs, load as many from the start as fit into one reply."""
    return await db.fetch(_LOAD, *columns(list(places), 2))


def as_item(row: Record, queue: str, folder: str, *, claim: str | None = None) -> Item[Raw]:
    return Item(
        *(row["id"], queue, folder, row["status"], row["payload"], row["key"], row["reference"]),
        *(row["priority"], row["defer_until"], row["deadline"], row["created_at"]),
        *(row["retry_of"], row["retry_number"], row["chain"], row["final_status"]),
        output=row["output"] or NULL,
        claim=claim,
        started_at=row["started_at"],
        worker=row["worker"],
        job_id=row["job_id"],
        ended_at=row["ended_at"],
        progress=row["progress"],
        error=row["error"] and decode(row["error"], Failure),
        review_status=row["review_status"],
        reviewer=row["reviewer"],
        late_result=row["late_result"] and decode(row["late_result"], LateResult),
        queue_id=row["queue_id"],
    )


async def items(
    call: Call, queues: Mapping[int, StoredQueue], places: Sequence[tuple[int, int]]
) -> list[Item[Raw]]:
    rows = await load_rows(call.service.db, places)
    folders = {
        queue_id: await call.folder_name(queues[queue_id].folder_id)
        for queue_id in {row["queue_id"] for row in rows}
    }
    return [
        as_item(
            row,
            queues[row["queue_id"]].name,
            folders[row["queue_id"]],
            claim=row["claim"] if _is_held_by(call, row) else None,
        )
        for row in rows
    ]


def _is_held_by(call: Call, row: Record) -> bool:
    return bool(row["status"] == "in_progress" and row["holder"] == call.caller.id)


async def item(call: Call, queue: StoredQueue, item_id: int) -> Item[Raw]:
    for found in await items(call, {queue.id: queue}, [(queue.id, item_id)]):
        return found
    raise not_found("item", item_id)


async def item_or_retired(call: Call, queue: StoredQueue, item_id: int, sent: NewItem) -> Item[Raw]:
    """The answer to an add that was made before, perhaps so long ago that the item is gone."""
    for found in await items(call, {queue.id: queue}, [(queue.id, item_id)]):
        return for_producer(found, sent.payload) if call.caller.role == "producer" else found
    retired = await call.service.db.fetchval(
        "SELECT item FROM retired_key WHERE queue_id = $1 AND key = $2", queue.id, sent.key
    )
    if retired is None:
        raise not_found("item", item_id, " It was added before, and retention has removed it.")
    return for_producer(decode(retired, Item[Raw]), sent.payload)


def for_producer(item: Item[Raw], payload: Raw = NULL) -> Item[Raw]:
    """A producer learns how its item went, but not what it holds or who handled it."""
    error = item.error and Failure(item.error.type, item.error.reason)
    item.worker = item.job_id = item.progress = item.reviewer = None
    item.late_result = item.late_result and copy.replace(item.late_result, error=None)
    return copy.replace(item, payload=payload, error=error)


async def still_claimed(
    call: Call, queue: StoredQueue, ids: list[int], nonce: str
) -> list[Item[Raw]]:
    """The items that one claim took and still holds, in the order of claiming."""
    found = await items(call, {queue.id: queue}, [(queue.id, item_id) for item_id in ids])
    return sorted(
        (each for each in found if each.claim == f"{each.id}.{nonce}"),
        key=lambda i: (i.deadline is None, PRIORITIES.index(i.priority), i.deadline or 0, i.id),
    )
