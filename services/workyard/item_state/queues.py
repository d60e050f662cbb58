"""Finding a queue, with its rules ready for use."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from typing import NamedTuple

from asyncpg import Record

from workyard.contracts.documents import decode_fields
from workyard.contracts.errors import not_found
from workyard.contracts.queues import Queue, QueueSpec
from workyard.contracts.values import name_key
from workyard.item_state.schemas import Schema
from workyard.kit.access import Call
from workyard.kit.changes import About
from workyard.kit.definitions import Definitions
from workyard.kit.filtering import columns
from workyard.kit.service import Service

definitions = Definitions(
    "queue",
    Queue,
    switch="paused",
    searchable=columns(paused=bool, max_retries=int, retry_abandoned=bool, unique_reference=bool),
)


class Rules(NamedTuple):
    spec: QueueSpec
    payload: Schema | None
    output: Schema | None

    @classmethod
    def of(cls, spec: QueueSpec) -> Rules:
        payload, output = spec.payload_schema, spec.output_schema
        return cls(
            spec,
            Schema(payload, "payload_schema") if payload else None,
            Schema(output, "output_schema") if output else None,
        )


@lru_cache(maxsize=2048)
def _rules(spec: bytes) -> Rules:
    return Rules.of(QueueSpec.model_validate(decode_fields(spec)))


@dataclass(frozen=True)
class StoredQueue:
    id: int
    tenant_id: int
    folder_id: int
    name: str
    version: datetime
    paused: bool
    rules: Rules

    @classmethod
    def of(cls, row: Record) -> StoredQueue:
        place = row["id"], row["tenant_id"], row["folder_id"], row["name"]
        return cls(*place, row["updated_at"], row["paused"], _rules(bytes(row["spec"])))

    @property
    def topic(self) -> str:
        """Rung when the queue has items to claim."""
        return f"queue:{self.id}"

    def about(self, traceparent: str | None = None) -> About:
        return About(self.tenant_id, self.folder_id, self.name, traceparent)


async def find(call: Call, name: str) -> StoredQueue:
    return StoredQueue.of(await definitions.find(call.service.db, call, name))


@cache
def _remembered(_service: Service) -> dict[tuple[int, str], StoredQueue]:
    return {}


async def recall(call: Call, name: str) -> StoredQueue:
    """As last read. Only for statements that check the version, and `reread` if it is stale."""
    known, place = _remembered(call.service), (call.folder.id, name_key(name))
    if place not in known:
        known[place] = await find(call, name)
    return known[place]


async def reread(service: Service, stale: StoredQueue) -> StoredQueue:
    _remembered(service).pop((stale.folder_id, name_key(stale.name)), None)
    row = await service.db.fetchrow(
        "SELECT * FROM queue WHERE tenant_id = $1 AND folder_id = $2 AND name_key = $3",
        *(stale.tenant_id, stale.folder_id, name_key(stale.name)),
    )
    if row is None:
        raise not_found("queue", stale.name)
    return StoredQueue.of(row)


async def within(call: Call, folder_ids: list[int] | None) -> list[StoredQueue]:
    rows = await call.service.db.fetch(
        "SELECT * FROM queue WHERE tenant_id = $1 AND coalesce(folder_id = ANY ($2), true)",
        call.tenant.id,
        folder_ids,
    )
    return [StoredQueue.of(row) for row in rows]


async def holding(call: Call, item_ids: list[int]) -> list[tuple[StoredQueue, list[int]]]:
    """Sort items by queue, leaving out those that the key does not reach."""
    rows = await call.service.db.fetch(
        """
        WITH in_progress AS MATERIALIZED (
            SELECT queue_id FROM running WHERE id = ($2::bigint[])[1] AND cardinality($2) = 1
        )
        SELECT * FROM (
            SELECT queue.*, $2 AS ids FROM queue
            WHERE id = (SELECT queue_id FROM in_progress)
            UNION ALL
            SELECT queue.*, ARRAY(SELECT id FROM item WHERE queue_id = queue.id AND id = ANY ($2))
            FROM queue WHERE tenant_id = $1 AND NOT EXISTS (SELECT FROM in_progress)
            OFFSET 0
        ) AS found
        WHERE tenant_id = $1 AND ids <> '{}'
        """,
        call.tenant.id,
        item_ids,
    )
    return [(StoredQueue.of(row), row["ids"]) for row in rows if call.reaches(row["folder_id"])]


async def of_item(call: Call, item_id: int) -> StoredQueue:
    for queue, _ in await holding(call, [item_id]):
        return queue
    raise not_found("item", item_id)
