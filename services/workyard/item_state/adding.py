"""Storing additions to one queue: one statement to learn what is known, and one to write."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import asyncpg
from msgspec import Raw

from workyard.contracts import limits
from workyard.contracts.documents import encode
from workyard.contracts.events import ItemAdded, ItemColumns, ItemStarted
from workyard.contracts.items import NewItem
from workyard.contracts.values import name_key
from workyard.item_state import counters, deferral, expiry, item_log
from workyard.item_state.planning import Added, Addition, FirstUse, Planner, Request
from workyard.item_state.queues import StoredQueue, definitions
from workyard.kit.database import Connection, array_text, columns
from workyard.kit.service import OUTBOX, Service
from workyard.kit.tracing import new_traceparent

LOST_A_RACE = (
    asyncpg.UniqueViolationError,  # another replica has stored the same key or request
    asyncpg.DeadlockDetectedError,
    asyncpg.NoDataFoundError,  # the queue has changed
)
"""After these, planning again gives the right answer."""

# Bounds what is read back for a comparison. No respelling makes a payload this much longer.
_RESPELLING = 8

PREPARE = f"""
    SELECT queue.*, clock_timestamp() AS now,
        ARRAY(SELECT nextval('item_id') FROM generate_series(1, $4)) AS ids,
        ARRAY(SELECT (sent.key, first.id, first.reference, first.priority, first.defer_until,
                      first.deadline, first.sent_digest, first.payload)
              FROM unnest($5::text::text[], $6::text::integer[]) AS sent (key, size), LATERAL (
                  SELECT id, reference, priority::text, defer_until, deadline, sent_digest,
                         CASE WHEN octet_length(payload) <= {_RESPELLING} * sent.size + 4096
                              THEN convert_to(payload, 'UTF8') END AS payload
                  FROM item WHERE queue_id = queue.id AND key = sent.key AND retry_number = 0
                  OFFSET 0) AS first) AS keys,
        ARRAY(SELECT (key, item_id, digest) FROM retired_key
              WHERE queue_id = queue.id AND key = ANY ($5::text[])
                AND EXISTS (SELECT FROM retired_key WHERE queue_id = queue.id)) AS retired_keys,
        ARRAY(SELECT (reference, item_id) FROM unnest($7::text::text[]) AS sent (name), LATERAL (
                  SELECT * FROM taken_reference
                  WHERE queue_id = queue.id AND reference = sent.name OFFSET 0) AS taken
              WHERE queue.unique_reference) AS references,
        ARRAY(SELECT (caller, request_id, digest, reply)
              FROM unnest($8::text[], $9::text[]) AS sent (by, id), LATERAL (
                  SELECT * FROM request WHERE caller = sent.by AND request_id = sent.id
                  OFFSET 0) AS earlier) AS requests
    FROM queue WHERE tenant_id = $1 AND folder_id = $2 AND name_key = $3
    """

_BETWEEN_PAYLOADS = b"\x1e"  # JSON cannot hold it.


def _for_each_row(values: str) -> str:
    """An array in which a single value stands for all rows."""
    return f"""CASE WHEN cardinality({values}) > 1 THEN {values}
                    ELSE array_fill(({values})[1], ARRAY[$25::integer]) END"""


_PRIORITY = f"unnest({_for_each_row('$7::text[]::priority[]')})"

# An array that is too short is padded with nulls, so a column that no row uses is sent empty.
_INSERT = f"""
    WITH q AS MATERIALIZED (SELECT * FROM enter_queue($1, $2, NULL, NULL)),
    stored AS (
        INSERT INTO item (queue_id, created_at, id, payload, priority, defer_until, deadline,
                          key, reference, created_by, traceparent)
        SELECT (SELECT id FROM q), $3::timestamptz, unnest($4::text::bigint[]),
               unnest(string_to_array(convert_from($5, 'UTF8'), chr({_BETWEEN_PAYLOADS[0]}))),
               {_PRIORITY}, unnest($8::timestamptz[]), unnest($9::timestamptz[]),
               unnest($10::text::text[]), unnest($11::text::text[]),
               unnest({_for_each_row("$12::text[]")}), unnest({_for_each_row("$13::text[]")})
    ), new AS MATERIALIZED (
        SELECT id, size, priority, defer_until, key, reference, claim, holder, job_id,
               worker, coalesce(defer_until > $3, false) AS deferred,
               coalesce(deadline, (SELECT $3 + make_interval(secs => sla) FROM q)) AS deadline
        FROM (SELECT unnest($4::bigint[]) AS id, unnest($6::text::integer[]) AS size,
                     {_PRIORITY} AS priority, unnest($8) AS defer_until, unnest($9) AS deadline,
                     unnest($10::text[]) AS key, unnest($11::text[]) AS reference,
                     unnest($14::text[]) AS claim, unnest($15::text[]) AS holder,
                     unnest($16::bigint[]) AS job_id, unnest($17::text[]) AS worker) AS sent
    ), queued AS (
        INSERT INTO ready
        SELECT $1, id, priority, 0, size, deferred, defer_until, deadline, key, reference
        FROM new WHERE claim IS NULL AND NOT deferred
    ), put_off AS (
        INSERT INTO deferred
        SELECT $1, id, priority, 0, size, deferred, defer_until, deadline, key, reference
        FROM new WHERE deferred AND cardinality($8) > 0
    ), started AS (
        INSERT INTO running
        SELECT $1, id, priority, 0, size, NULL, deadline, $3, $3, NULL, job_id, claim, holder,
               worker, key, reference
        FROM new WHERE claim IS NOT NULL AND cardinality($14) > 0
    ), taken AS (
        INSERT INTO taken_reference
        SELECT $1, reference, id FROM new WHERE (SELECT unique_reference FROM q)
    ), remembered AS (
        INSERT INTO request (caller, request_id, digest, reply)
        SELECT * FROM unnest($18::text[], $19::text[], $20::bytea[], $21::bytea[])
    ), announced AS (
        INSERT INTO outbox (tenant_id, folder_id, subject, type, traceparent, data)
        SELECT tenant_id, folder_id, name, unnest($22::text[]), unnest($23::text[]),
               unnest($24::json[])
        FROM q
    )
    {
    counters.adding(
        "FROM new",
        added="count(*)",
        ready="count(*) FILTER (WHERE claim IS NULL AND NOT deferred)",
        deferred="count(*) FILTER (WHERE deferred)",
        in_progress="count(claim)",
    )
}
    """


class QueueAddress(NamedTuple):
    tenant_id: int
    folder_id: int
    name: str


@dataclass
class Stored:
    queue: StoredQueue
    created_at: datetime
    results: dict[Addition, Added]
    ids_by_trace: dict[str, list[int]]

    def announce(self, service: Service) -> None:
        """Call it after the commit."""
        if not self.ids_by_trace:
            return
        service.wakeups.ring(self.queue.topic)
        service.wakeups.ring_here(OUTBOX)
        rows = [*added.new_rows for added in self.results.values()]
        if any(row.defer_until for row in rows):
            service.wakeups.ring_here(deferral.TOPIC)
        if any(row.start for row in rows):
            expiry.expect(service, self.queue.rules.spec.abandon_after)
        for traceparent, ids in self.ids_by_trace.items():
            item_log.tell(service, "item.added", self.queue.about(traceparent), ids)


async def store(
    service: Service, db: Connection, address: QueueAddress, additions: Sequence[Addition]
) -> Stored:
    """All or nothing, also without a transaction. Try again after `LOST_A_RACE`."""
    planner, now = await _prepare(service, db, address, additions)
    results = {addition: planner.plan(addition) for addition in additions}
    fresh = [(addition, added) for addition, added in results.items() if added.new_ids]
    stored = Stored(planner.queue, now, results, defaultdict(list))
    if fresh:
        await db.execute(_INSERT, *_arguments(stored, fresh, planner.requests))
    return stored


async def _prepare(
    service: Service, db: Connection, address: QueueAddress, additions: Sequence[Addition]
) -> tuple[Planner, datetime]:
    rows = [row for each in additions for row in each.rows if isinstance(row, NewItem)]
    sizes = {row.key: len(row.payload) for row in rows if row.key}
    requests = [(each.sender.id, each.request_id) for each in additions if each.request_id]
    found = await db.fetchrow(
        PREPARE,
        *(address.tenant_id, address.folder_id, name_key(address.name), len(rows)),
        *(array_text(list(sizes)), array_text(list(sizes.values()))),
        array_text([row.reference for row in rows if row.reference]),
        *columns(requests, 2),
    )
    if found is None:
        raise await definitions.missing(db, *address)
    keys = {key: FirstUse(item_id, digest) for key, item_id, digest in found["retired_keys"]}
    for key, item_id, reference, priority, defer_until, deadline, digest, payload in found["keys"]:
        if digest or payload is None:
            keys[key] = FirstUse(item_id, digest or b"")
        else:
            first = NewItem(Raw(payload), reference, priority, defer_until, deadline)
            keys[key] = FirstUse(item_id, first)
    queue = StoredQueue.of(found)
    planner = Planner(
        queue,
        hands_out_items=not (queue.paused or service.config.hold),
        ids=iter(found["ids"]),
        keys=keys,
        references=dict(found["references"]),
        requests={(by, id_): Request(*earlier) for by, id_, *earlier in found["requests"]},
    )
    return planner, found["now"]


def _arguments(
    stored: Stored, fresh: list[tuple[Addition, Added]], requests: dict[tuple[str, str], Request]
) -> list[Any]:
    # Adds that bring no trace of their own share one, and so one event.
    shared_trace = new_traceparent()
    ids: list[int] = []
    rows: list[NewItem] = []
    users: list[str] = []
    traces: list[str] = []
    remembered = []
    rows_by_trace: dict[str, list[NewItem]] = defaultdict(list)
    for addition, added in fresh:
        trace = addition.traceparent or shared_trace
        ids += added.new_ids
        rows += added.new_rows
        users += [addition.sender.user] * len(added.new_ids)
        traces += [trace] * len(added.new_ids)
        stored.ids_by_trace[trace] += added.new_ids
        rows_by_trace[trace] += added.new_rows
        if addition.request_id:
            request = addition.sender.id, addition.request_id
            remembered.append((*request, *requests[request]))
    events = [
        (ItemAdded.__name__, trace, data)
        for trace, items in rows_by_trace.items()
        for data in _event_data(stored.queue, stored.ids_by_trace[trace], items)
    ]
    starts: list[tuple[Any, ...]] = []
    if any(row.start for row in rows):
        for addition, added in fresh:
            starts += _starts(addition, added)
            events += _started_events(stored.queue, addition, added, shared_trace)
    payloads = [row.payload for row in rows]
    return [
        *(stored.queue.id, stored.queue.version, stored.created_at),
        *(array_text(ids), _BETWEEN_PAYLOADS.join(payloads), array_text(list(map(len, payloads)))),
        _once_if_equal([row.priority for row in rows]),
        _unless_unused([row.defer_until for row in rows]),
        _unless_unused([row.deadline for row in rows]),
        array_text(_unless_unused([row.key for row in rows])),
        array_text(_unless_unused([row.reference for row in rows])),
        *(_once_if_equal(users), _once_if_equal(traces)),
        *(*columns(starts, 4), *columns(remembered, 4)),
        *columns(events, 3),
        len(rows),
    ]


def _unless_unused[T](column: list[T]) -> list[T]:
    return column if any(column) else []


def _once_if_equal(column: list[str]) -> list[str]:
    return column[:1] if column.count(column[0]) == len(column) else column


def _event_data(
    queue: StoredQueue, ids: list[int], rows: list[NewItem], job_id: int | None = None
) -> Iterator[bytes]:
    for start in range(0, len(ids), limits.PAGE_ITEMS):
        some = slice(start, start + limits.PAGE_ITEMS)
        keys = _unless_unused([row.key for row in rows[some]]) or None
        references = _unless_unused([row.reference for row in rows[some]]) or None
        yield encode(ItemColumns(queue.name, ids[some], keys, references, job_id=job_id))


def new_nonce() -> str:
    """A claim token is the item's id, a dot, and this."""
    return os.urandom(8).hex()


def _starts(addition: Addition, added: Added) -> list[tuple[Any, ...]]:
    sender, nonce = addition.sender, new_nonce()
    return [
        (f"{item_id}.{nonce}" if row.start else None, sender.id, sender.job_id, sender.user)
        for item_id, row in zip(added.new_ids, added.new_rows, strict=True)
    ]


def _started_events(
    queue: StoredQueue, addition: Addition, added: Added, shared_trace: str
) -> list[tuple[str, str, bytes]]:
    ids = [id_ for id_, row in zip(added.new_ids, added.new_rows, strict=True) if row.start]
    rows = [row for row in added.new_rows if row.start]
    return [
        (ItemStarted.__name__, addition.traceparent or shared_trace, data)
        for data in _event_data(queue, ids, rows, addition.sender.job_id)
    ]
