"""Defining, pausing and deleting queues."""

from typing import Annotated

from fastapi import Query

from workyard.contracts import limits
from workyard.contracts.errors import ConflictError, InvalidError
from workyard.contracts.events import ItemsReady
from workyard.contracts.internal import Thing
from workyard.contracts.models import ListQuery, Name, Page
from workyard.contracts.queues import Queue, QueueSpec
from workyard.contracts.values import DEFAULT, counted
from workyard.item_state import counters, deadlines, expiry, reviews
from workyard.item_state.queues import Rules, StoredQueue, definitions
from workyard.kit import database, uses
from workyard.kit.access import Admin, Call, Operator, Viewer
from workyard.kit.changes import Change
from workyard.kit.routing import api_router
from workyard.kit.service import Service

routes = api_router("Queues")

_READ_BY_SQL = frozenset(QueueSpec.model_fields) - {
    *("description", "payload_schema", "output_schema", "paused")
}


@routes.get("/queues")
async def list_queues(call: Viewer, query: Annotated[ListQuery, Query()]) -> Page[Queue]:
    return await definitions.page(call, query)


@routes.get("/queues/{name}")
async def get_queue(call: Viewer, name: Name) -> Queue:
    return await definitions.get(call, name)


@routes.put("/queues/{name}")
async def put_queue(call: Admin, name: Name, spec: QueueSpec) -> Queue:
    _check_routing_key(call.folder.name, name)
    Rules.of(spec)
    spec.reviewer = spec.reviewer and await reviews.known_user(call, spec.reviewer)
    async with call.service.change() as change:
        old = await _hold(change, call, name)
        columns = spec.model_dump(include=set(_READ_BY_SQL))
        row, changed = await definitions.save(change, call, name, spec, **columns)
        if old and changed:
            if spec.unique_reference and not old.rules.spec.unique_reference:
                await _take_existing_references(change, old.id)
            _after_change(change, call, old, paused=row["paused"])
    return definitions.show(call, row)


@routes.post("/queues/{name}/pause")
async def pause_queue(call: Operator, name: Name) -> Queue:
    """Items can still be added and finished, but none is handed out."""
    return await _set_paused(call, name, paused=True)


@routes.post("/queues/{name}/resume")
async def resume_queue(call: Operator, name: Name) -> Queue:
    return await _set_paused(call, name, paused=False)


@routes.delete("/queues/{name}")
async def delete_queue(call: Admin, name: Name, force: bool = False) -> None:
    """A queue that holds items needs `force`, which deletes them for good."""
    name = (await definitions.find(call.service.db, call, name))["name"]
    thing = Thing(kind="queue", tenant_id=call.tenant.id, folder_id=call.folder.id, name=name)
    await uses.refuse_if_used(call.service, thing, ["queue-monitor"])
    async with call.service.change() as change:
        await _hold(change, call, name)
        queue = StoredQueue.of(await definitions.delete(change, call, name))
        if not force and (held := await counters.items_in(change.db, queue.id)):
            detail = f"Queue {name!r} holds {counted(held, 'item')}. Deleting them needs force."
            raise ConflictError("queue_not_empty", detail)
        await change.db.execute("INSERT INTO dropped_queue VALUES ($1)", queue.id)
        for code in deadlines.CODES:
            change.clear_alert(queue.about(), code)
        change.wake(queue.topic)


async def find_uses(service: Service, thing: Thing) -> list[str]:
    if thing.kind == "folder":
        return await uses.in_folder(service, thing, "queue")
    reviewed = "SELECT name FROM queue WHERE tenant_id = $1 AND reviewer = $2"
    rows = await service.db.fetch(reviewed, thing.tenant_id, thing.name)
    return [f"queue {row['name']!r} as its reviewer" for row in rows if thing.kind == "user"]


def _check_routing_key(folder: str, name: str) -> None:
    size = len((name if folder == DEFAULT else f"{folder}/{name}").encode())
    if size > limits.ROUTING_KEY_BYTES:
        raise InvalidError(
            "name_too_long",
            f"With its folder, this name takes {size} bytes, and a RabbitMQ routing key holds "
            f"{limits.ROUTING_KEY_BYTES}. Choose a shorter name.",
        )


async def _hold(change: Change, call: Call, name: str) -> StoredQueue | None:
    """Wait for the adds and claims that are under way, and keep new ones out until the commit."""
    row = await definitions.hold(change, call, name)
    if row:
        await database.lock(change.db, f"queue {row['id']}")
    return StoredQueue.of(row) if row else None


async def _set_paused(call: Call, name: str, *, paused: bool) -> Queue:
    async with call.service.change() as change:
        old = await _hold(change, call, name)
        row, changed = await definitions.flip(change, call, name, paused)
        if old and changed:
            _after_change(change, call, old, paused=paused)
    return definitions.show(call, row)


def _after_change(change: Change, call: Call, old: StoredQueue, *, paused: bool) -> None:
    change.wake(expiry.TOPIC)
    if old.paused and not paused:
        change.emit(old.about(call.traceparent), ItemsReady(old.name))
        change.wake(old.topic)


async def _take_existing_references(change: Change, queue_id: int) -> None:
    await change.db.execute(
        """
        INSERT INTO taken_reference (queue_id, reference, item_id)
        SELECT queue_id, reference, id FROM item_view
        WHERE queue_id = $1 AND reference IS NOT NULL AND status <> 'deleted'
        ON CONFLICT DO NOTHING
        """,
        queue_id,
    )
