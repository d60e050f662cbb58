"""What operators and reviewers change."""

from typing import Annotated

from asyncpg import Record
from fastapi import Response
from msgspec import Raw

from workyard.contracts import limits
from workyard.contracts.documents import decode
from workyard.contracts.errors import ConflictError, ForbiddenError
from workyard.contracts.item_admin import BulkAction, BulkReply, Refusals, ReviewerChoice, Verdict
from workyard.contracts.items import MOVES, Item, ItemChange
from workyard.contracts.models import Name
from workyard.item_state import editing, queues, reading, review_rules, reviews
from workyard.item_state.bulk import Bulk
from workyard.item_state.editing import Edit
from workyard.item_state.planning import check_payload, check_times
from workyard.kit.access import Call, Operator, allow
from workyard.kit.replies import reply
from workyard.kit.routing import api_router, reads_own_body

routes = api_router("Items")
review_routes = api_router("Reviews")

Reviewer = Annotated[Call, allow("admin", "operator", "reviewer")]


def _can_be_deleted(item: Record) -> bool:
    return "deleted" in MOVES[item["status"]]


def _check_is_new(item: Record) -> None:
    if item["status"] != "new":
        detail = f"Item {item['id']} is {item['status']}. Only a new item can be rescheduled."
        raise ConflictError("item_not_editable", detail)


@routes.patch("/items/{id:id}")
@reads_own_body(ItemChange, Item[Raw])
async def change_item(call: Reviewer, id: int) -> Response:
    """Correct a new, failed or abandoned item's payload, or reschedule a new item."""
    wanted = decode(await call.request.body(), ItemChange)
    check_times(wanted.defer_until or None, wanted.deadline or None)
    queue = await queues.of_item(call, id)
    async with editing.edit(call, queue) as edit:
        item = await edit.lock_one(id)
        if wanted.payload:
            review_rules.check_may_correct(reviews.review_of(item), call.caller)
            check_payload(queue, wanted.payload)
            await edit.correct(item, wanted.payload)
        if wanted != ItemChange(wanted.payload):
            if call.caller.role == "reviewer":
                raise ForbiddenError("role_forbidden", "A reviewer can change only the payload.")
            _check_is_new(item)
            await edit.reschedule([item], wanted)
    return reply(await reading.item(call, queue, id))


@routes.delete("/items/{id:id}")
async def delete_item(call: Operator, id: int) -> Item[Raw]:
    """The item stays visible, and is never handed out again."""
    queue = await queues.of_item(call, id)
    async with editing.edit(call, queue) as edit:
        if _can_be_deleted(item := await edit.lock_one(id)):
            await edit.delete([item])
    return await reading.item(call, queue, id)


@routes.post("/queues/{name}/items/bulk")
async def change_items(call: Operator, name: Name, wanted: BulkAction) -> BulkReply:
    """Retry, delete or re-prioritise items, by id or by filter. A retry follows review's rules."""
    queue = await queues.find(call, name)
    if wanted.priority:
        change = ItemChange(priority=wanted.priority)

        def needs_priority(item: Record) -> bool:
            _check_is_new(item)
            return bool(item["priority"] != wanted.priority)

        bulk = Bulk(call, needs_priority, lambda edit, items: edit.reschedule(items, change))
    elif wanted.action == "retry":
        bulk = reviews.judging(call, "retried", unseen=wanted.filter is not None)
    else:
        bulk = Bulk(call, _can_be_deleted, Edit.delete)
    bulk.most_errors = limits.PAGE_ITEMS
    if wanted.filter:
        wanted.filter.reviewer = reviews.as_spelled(call, wanted.filter.reviewer)
        await bulk.on_matches(queue, wanted.filter)
    else:
        await bulk.on_ids(wanted.ids or [], only_in=queue)
    return BulkReply(changed=bulk.changed, refused=bulk.refused, errors=bulk.errors)


@review_routes.post("/reviews/assign")
async def assign_reviewer(call: Operator, wanted: ReviewerChoice) -> Refusals:
    reviewer = wanted.reviewer and await reviews.known_user(call, wanted.reviewer)
    bulk = reviews.assigning(call, reviewer)
    await bulk.on_ids(wanted.ids)
    return Refusals(errors=bulk.errors)


@review_routes.post("/reviews/status")
async def set_review_status(call: Reviewer, wanted: Verdict) -> Refusals:
    """`retried` makes exactly one new item, however often it is asked for."""
    bulk = reviews.judging(call, wanted.status)
    await bulk.on_ids(wanted.ids)
    return Refusals(errors=bulk.errors)
