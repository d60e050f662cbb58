"""Items' events and comments."""

from typing import Any

from workyard.contracts.addresses import path
from workyard.contracts.filters import Comparison
from workyard.contracts.item_admin import Comment, HistoryEntry
from workyard.uipath import items, reads
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import Entity, Property, Shown, as_model, one_of, same
from workyard.uipath.fields import choose
from workyard.uipath.visit import Visit

endpoints = Endpoints()

_ACTIONS = frozendict(
    Create=("added",),
    Status=("claimed", "finished", "abandoned", "postponed"),
    Edit=("progress", "changed", "corrected", "assigned", "reviewed", "late_result"),
    Retry=("retried",),
    Delete=("deleted",),
)
_UIPATHS_ACTION = {ours: theirs for theirs, several in _ACTIONS.items() for ours in several}

EVENT = Entity(
    "queue item event",
    "/items/history",
    as_model(HistoryEntry),
    {
        "Id": same("id"),
        "QueueItemId": same("item_id"),
        "Timestamp": same("time"),
        "Action": Property(
            lambda entry: _UIPATHS_ACTION.get(entry.action, "Edit"),
            "action",
            lambda name, word: [("action", ours) for ours in choose(name, word, _ACTIONS)],
        ),
        "Status": one_of("to_status", items.STATUSES),
        "UserName": same("user"),
    },
)
COMMENT = Entity(
    "comment",
    "/items/comments",
    as_model(Comment),
    {
        "Id": same("id"),
        "QueueItemId": same("item_id"),
        "Text": same("text"),
        "UserName": same("user"),
        "CreationTime": same("created_at"),
    },
)


async def _find_comment(visit: Visit, id: int) -> Any:
    return COMMENT.read(await visit.call("GET", COMMENT.path + path(id)))


endpoints.readable("QueueItemEvents", EVENT)
endpoints.readable("QueueItemComments", COMMENT, _find_comment)


async def _of_all_attempts(visit: Visit, entity: Entity[Any], id: int) -> Shown:
    chain = (await items.find(visit, id)).chain
    return await reads.listing(visit, entity, Comparison("item_id", "in", chain))


@endpoints.on("GET", "QueueItemEvents/~GetQueueItemEventsHistory(queueItemId={id})")
async def list_events(visit: Visit, id: int) -> Shown:
    return await _of_all_attempts(visit, EVENT, id)


@endpoints.on("GET", "QueueItemComments/~GetQueueItemCommentsHistory(queueItemId={id})")
async def list_comments(visit: Visit, id: int) -> Shown:
    return await _of_all_attempts(visit, COMMENT, id)


@endpoints.on("POST", "QueueItemComments", 201)
async def add_comment(visit: Visit) -> Shown:
    body = await visit.body()
    place = path("items", body.need("QueueItemId", int), "comments")
    visit.may_have_had_effect = True
    added = await visit.call("POST", place, {"text": body.need("Text", str)})
    return await COMMENT.show_one(visit, COMMENT.read(added))


@endpoints.on("PUT", "QueueItemComments({id})")
async def change_comment(visit: Visit, id: int) -> Shown:
    text = (await visit.body()).need("Text", str)
    changed = await visit.call("PUT", COMMENT.path + path(id), {"text": text})
    return await COMMENT.show_one(visit, COMMENT.read(changed))


@endpoints.on("DELETE", "QueueItemComments({id})")
async def delete_comment(visit: Visit, id: int) -> None:
    await visit.call("DELETE", COMMENT.path + path(id))
