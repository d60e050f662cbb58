"""Adding items over HTTP."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated

from fastapi import Response
from msgspec import Raw

from workyard.contracts.documents import NULL, decode, encode
from workyard.contracts.errors import WorkyardError
from workyard.contracts.items import Batch, BatchReply, Item, NewItem, OnError
from workyard.contracts.values import name_key
from workyard.item_state import group_commit, messages, reading
from workyard.item_state.adding import QueueAddress, Stored
from workyard.item_state.planning import Added, Addition
from workyard.kit.access import Call, allow
from workyard.kit.replies import reply
from workyard.kit.routing import api_router, reads_own_body

routes = api_router("Items")

Producer = Annotated[Call, allow("admin", "operator", "producer", "worker")]


@routes.post("/queues/{name}/items", status_code=201, responses={200: {"description": "A repeat"}})
@reads_own_body(NewItem, Item[Raw])
async def add_item(call: Producer, name: str) -> Response:
    """An add whose `key` or `request_id` is known returns the item that it made, with 200."""
    item = decode(await call.request.body() or b"{}", NewItem)
    # Written out again, a repeat is the same bytes in whatever order it had its fields.
    stored, added = await _add(call, name, encode(item), [item], "reject_all", item.request_id)
    [item_id] = added.ids
    if added.new_ids and not item.start:
        return reply(_as_added(call, stored, item_id, item), 201)
    found = await reading.item_or_retired(call, stored.queue, item_id, item)
    if not (added.new_ids or added.is_repeat):
        found.claim = None  # Workers may share a key, and only the one that started it may go on.
    return reply(found, 201 if added.new_ids else 200)


@routes.post("/queues/{name}/items/batch")
@reads_own_body(Batch[NewItem], BatchReply)
async def add_items(call: Producer, name: str) -> Response:
    """With `reject_all`, a bad row makes the reply a problem document that lists `errors`."""
    body = await call.request.body()
    messages.check_batch(body)
    rows: Sequence[NewItem | WorkyardError]
    try:
        clean = decode(body, Batch[NewItem])
        rows, on_error, request_id = clean.items, clean.on_error, clean.request_id
        body = encode(clean)
    except WorkyardError:
        batch = decode(body, Batch[Raw])
        rows = [messages.row_or_error(row) for row in batch.items]
        on_error, request_id = batch.on_error, batch.request_id
    _, added = await _add(call, name, body, rows, on_error, request_id)
    return reply(added.reply)


async def _add(
    call: Call,
    name: str,
    body: bytes,
    rows: Sequence[NewItem | WorkyardError],
    on_error: OnError,
    request_id: str | None,
) -> tuple[Stored, Added]:
    digest = hashlib.sha256(f"{call.folder.id}/{name_key(name)}/".encode())
    if request_id:
        digest.update(body)
    addition = Addition(
        rows, call.caller, on_error, request_id, digest.digest(), call.traceparent, len(body)
    )
    address = QueueAddress(call.tenant.id, call.folder.id, name)
    stored = await group_commit.add_in_any_order(call.service, address, addition)
    added = stored.results[addition]
    if added.refusal:
        raise added.refusal
    return stored, added


def _as_added(call: Call, stored: Stored, item_id: int, item: NewItem) -> Item[Raw]:
    """What reading the item back would give, without the round trip."""
    sla = stored.queue.rules.spec.sla
    by_sla = stored.created_at + timedelta(seconds=sla) if sla else None
    return Item(
        *(item_id, stored.queue.name, call.folder.name, "new", item.payload),
        *(item.key, item.reference, item.priority),
        defer_until=reading.in_utc(item.defer_until),
        deadline=reading.in_utc(item.deadline) or by_sla,
        created_at=stored.created_at,
        retry_of=None,
        retry_number=0,
        chain=[item_id],
        final_status="new",
        output=NULL,
        queue_id=stored.queue.id,
    )
