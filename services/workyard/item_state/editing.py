"""What people do to items: delete, retry, reschedule and correct. Each keeps history and counts."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import asyncpg
from asyncpg import Record
from msgspec import UNSET, Raw

from workyard.contracts.documents import encode
from workyard.contracts.errors import not_found
from workyard.contracts.events import ItemAdded, ItemColumns, ItemFinished, ItemsReady
from workyard.contracts.items import MOVES, ItemChange, NewItem, Status
from workyard.item_state import counters, deferral, item_log
from workyard.item_state.planning import content_digest
from workyard.item_state.queues import StoredQueue
from workyard.kit.access import Call
from workyard.kit.changes import About, Change
from workyard.kit.database import Connection, columns

type Step = tuple[Record, Status, Any]
"""An item as it was locked, its next status, and details for its history."""

_THESE = "queue_id = $1 AND id = ANY ($2)"


@dataclass
class Edit:
    """One transaction on one queue. Lock items first, and at most a thousand."""

    change: Change
    queue: StoredQueue
    user: str
    about: About
    lines: list[tuple[str, list[int]]] = field(default_factory=list)

    @property
    def db(self) -> Connection:
        return self.change.db

    async def lock(self, ids: Sequence[int]) -> list[Record]:
        """Lock each item in whichever table it is. Unknown ids are left out."""
        locked: set[int] = set()
        while True:
            for table in ("waiting", "running", "outcome"):
                statement = f"SELECT id FROM {table} WHERE {_THESE} ORDER BY id FOR UPDATE"
                rows = await self.db.fetch(statement, self.queue.id, list(set(ids) - locked))
                locked.update(row["id"] for row in rows)
            items = await self.db.fetch(
                f"""
                SELECT id, first_id, status, key, reference, priority, defer_until, deadline,
                       error_type, review_status, reviewer,
                       late_result, error
                FROM item_view WHERE {_THESE} ORDER BY id
                """,
                *(self.queue.id, ids),
            )
            # One that is missing was moving back to an earlier table.
            if len(items) == len(locked):
                return items

    async def lock_one(self, item_id: int) -> Record:
        for item in await self.lock([item_id]):
            return item
        raise not_found("item", item_id)

    async def lock_last_attempt(self, item: Record) -> Record:
        while later := await self.db.fetchval(
            "SELECT id FROM item WHERE first_id = $1 AND id > $2 "
            "ORDER BY retry_number DESC LIMIT 1",
            *(item["first_id"], item["id"]),
        ):
            item = await self.lock_one(later)
        return item

    async def record(self, action: str, steps: Sequence[Step]) -> None:
        for item, status, _ in steps:
            assert status == item["status"] or status in MOVES[item["status"]]
        rows = [(item["id"], item["status"], to, encode(details)) for item, to, details in steps]
        await self.db.execute(
            """
            INSERT INTO history (queue_id, by_user, action,
                                 item_id, from_status, to_status, details)
            SELECT $1, $2, $3, * FROM unnest($4::bigint[], $5::text[], $6::text[], $7::json[])
            """,
            *(self.queue.id, self.user, action, *columns(rows, 4)),
        )
        self.lines.append((f"item.{action}", [item["id"] for item, _, _ in steps]))

    async def delete(self, items: Sequence[Record], details: Any = None) -> None:
        ids = [item["id"] for item in items]
        async with counters.recounting(self.db, self.queue.id, ids):
            await self.db.execute(
                f"""
                WITH w AS (DELETE FROM waiting WHERE {_THESE} RETURNING *),
                     r AS (DELETE FROM running WHERE {_THESE} RETURNING *),
                     o AS (UPDATE outcome SET status = 'deleted' WHERE {_THESE})
                INSERT INTO outcome (queue_id, ended_at, status, id, priority, defer_until,
                                     deadline, started_at, job_id, claim, holder, worker, progress)
                SELECT $1, clock_timestamp(), 'deleted', * FROM (
                    SELECT id, priority, defer_until, deadline,
                           started_at, job_id, claim, holder, worker, progress FROM r
                    UNION ALL
                    SELECT id, priority, defer_until, deadline,
                           NULL, NULL, NULL, NULL, NULL, NULL FROM w) AS unfinished
                """,
                *(self.queue.id, ids),
            )
        await self.db.execute(
            """
            DELETE FROM taken_reference AS taken WHERE queue_id = $1 AND reference = ANY ($2)
              AND (SELECT true FROM item_view WHERE queue_id = $1 AND status <> 'deleted'
                     AND reference = taken.reference LIMIT 1) IS NULL
            """,
            *(self.queue.id, [item["reference"] for item in items]),
        )
        await self.record("deleted", [(item, "deleted", details) for item in items])
        if unfinished := [item for item in items if item["status"] in ("new", "in_progress")]:
            self._emit_finished(unfinished, "deleted")

    async def retry(self, items: Sequence[Record]) -> None:
        ids = [item["id"] for item in items]
        async with counters.recounting(self.db, self.queue.id, ids):
            statement = f"UPDATE outcome SET status = 'retried' WHERE {_THESE}"
            await self.db.execute(statement, self.queue.id, ids)
        retries = await self.db.fetch(
            f"""
            WITH retries AS (
                INSERT INTO item (queue_id, id, created_at, priority, retry_number, retry_of,
                                  first_id, deadline, created_by, traceparent,
                                  key, reference, payload)
                SELECT $1, nextval('item_id'), clock_timestamp(), o.priority, retry_number + 1, id,
                       coalesce(first_id, id), o.deadline, $3, traceparent, key, reference, payload
                FROM item AS i, LATERAL (SELECT priority, deadline FROM outcome
                                         WHERE queue_id = $1 AND id = i.id OFFSET 0) AS o
                WHERE {_THESE}
                RETURNING *
            ), queued AS (
                INSERT INTO ready
                SELECT $1, id, priority, retry_number, octet_length(payload), false, NULL,
                       deadline, key, reference
                FROM retries
            ), counted AS ({counters.adding("FROM retries", added="count(*)", ready="count(*)")})
            SELECT retry_of, id, key, reference FROM retries
            """,
            *(self.queue.id, ids, self.user),
        )
        retry_ids = {row["retry_of"]: row["id"] for row in retries}
        steps: list[Step] = [(each, "retried", {"retry": retry_ids[each["id"]]}) for each in items]
        await self.record("retried", steps)
        self._emit_finished(items, "retried")
        self.change.emit(self.about, self._columns(retries), ItemAdded)
        self.change.wake(self.queue.topic)
        self.lines.append(("item.added", list(retry_ids.values())))

    def _columns(self, items: Sequence[Record]) -> ItemColumns:
        known = ([item[name] for item in items] for name in ("id", "key", "reference"))
        return ItemColumns(self.queue.name, next(known), next(known), next(known))

    def _emit_finished(self, items: Sequence[Record], status: Status) -> None:
        finished = self._columns(items)
        finished.statuses = [status] * len(items)
        finished.error_types = [item["error_type"] for item in items]
        self.change.emit(self.about, finished, ItemFinished)

    async def reschedule(self, items: Sequence[Record], wanted: ItemChange) -> None:
        """Give new items another priority, deadline or `defer_until`."""
        fields = {name: getattr(wanted, name) for name in ("priority", "defer_until", "deadline")}
        given = {name: value for name, value in fields.items() if value is not UNSET}
        steps: list[Step] = [
            (item, "new", {"before": {name: item[name] for name in given}, "after": given})
            for item in items
            if any(item[name] != value for name, value in given.items())
        ]
        if steps:
            await self._replace_waiting([item["id"] for item, _, _ in steps], given)
            await self.record("changed", steps)
        if "defer_until" in given:
            self.change.emit(self.about, ItemsReady(self.queue.name))

    async def _replace_waiting(self, ids: list[int], given: dict[str, Any]) -> None:
        async with counters.recounting(self.db, self.queue.id, ids):
            await self.db.execute(
                f"""
                WITH old AS (
                    DELETE FROM waiting WHERE {_THESE}
                    RETURNING *, CASE WHEN $4 THEN $5 ELSE defer_until END AS until
                )
                INSERT INTO waiting
                SELECT queue_id, id, coalesce($3::text::priority, priority), retry_number,
                       coalesce($8, size), coalesce(until > clock_timestamp(), false), until,
                       CASE WHEN $6 THEN $7 ELSE deadline END, key, reference
                FROM old
                """,
                *(self.queue.id, ids, given.get("priority")),
                *("defer_until" in given, given.get("defer_until")),
                *("deadline" in given, given.get("deadline"), given.get("size")),
            )
        self.change.wake(self.queue.topic)
        self.change.wake(deferral.TOPIC)

    async def correct(self, item: Record, payload: Raw) -> None:
        [sent] = await self.db.fetch(
            "SELECT payload::json, reference, priority::text, defer_until, deadline FROM item "
            "WHERE queue_id = $1 AND id = $2",
            *(self.queue.id, item["id"]),
        )
        if sent["payload"] == payload:
            return
        await self.db.execute(
            "UPDATE item SET payload = $3::json, sent_digest = coalesce(sent_digest, $4) "
            "WHERE queue_id = $1 AND id = $2",
            *(self.queue.id, item["id"], payload, content_digest(NewItem(*sent))),
        )
        # A new row also keeps a claim that began earlier from handing out the old payload.
        await self._replace_waiting([item["id"]], {"size": len(payload)})
        details = {"before": {"payload": sent["payload"]}, "after": {"payload": payload}}
        await self.record("corrected", [(item, item["status"], details)])


@asynccontextmanager
async def edit(call: Call, queue: StoredQueue) -> AsyncIterator[Edit]:
    async with call.service.change() as change:
        try:
            await change.db.execute("SELECT FROM enter_queue($1, NULL, NULL, NULL)", queue.id)
        except asyncpg.NoDataFoundError:
            raise not_found("queue", queue.name) from None
        edit = Edit(change, queue, call.caller.user, queue.about(call.traceparent))
        yield edit
    for event, ids in edit.lines:
        item_log.tell(call.service, event, edit.about, ids, user=edit.user)
