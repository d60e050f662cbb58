"""An item's history and comments."""

from datetime import datetime
from typing import Annotated, Any

from asyncpg import Record
from fastapi import Query

from workyard.contracts.errors import not_found
from workyard.contracts.item_admin import Comment, HistoryEntry, NewComment
from workyard.contracts.items import Status
from workyard.contracts.models import ListQuery, Page
from workyard.item_state import queues
from workyard.item_state.edit_routes import Reviewer
from workyard.kit import listing
from workyard.kit.access import Viewer
from workyard.kit.routing import api_router

routes = api_router("Items")

_COMMENT = 'id, item_id, by_user AS "user", text, created_at'


@routes.get("/items/{id:id}/history")
async def get_item_history(
    call: Viewer, id: int, query: Annotated[ListQuery, Query()]
) -> Page[HistoryEntry]:
    """Oldest first."""
    queue = await queues.of_item(call, id)
    async with (
        call.service.db.connection() as db,
        db.transaction(isolation="repeatable_read", readonly=True),
    ):
        item = await db.fetchrow(
            "SELECT * FROM item_view WHERE queue_id = $1 AND id = $2", queue.id, id
        )
        start = int(query.cursor or 0)
        rare = await db.fetch(
            """
            SELECT time, by_user AS "user", action, from_status, to_status, details FROM history
            WHERE queue_id = $1 AND item_id = $2 ORDER BY time, id LIMIT $3::bigint + $4 + 2
            """,
            *(queue.id, id, start, query.limit),
        )
    if item is None:
        raise not_found("item", id)
    entries = _whole_story(item, [HistoryEntry(**row) for row in rare])
    end = start + query.limit
    return Page(items=entries[start:end], next=str(end) if len(entries) > end else None)


def _entry(
    time: datetime, user: str, action: str, move: tuple[Status | None, Status], **details: Any
) -> HistoryEntry:
    return HistoryEntry.model_validate(
        {"time": time, "user": user, "action": action, "details": details}
        | {"from_status": move[0], "to_status": move[1]}
    )


def _whole_story(item: Record, rare: list[HistoryEntry]) -> list[HistoryEntry]:
    """Add the ordinary steps, which the item's own rows tell."""
    created_at, worker = item["created_at"], item["worker"]
    origin = {"retry_of": item["retry_of"]}
    entries = [_entry(created_at, item["created_by"], "added", (None, "new"), **origin), *rare]
    if item["started_at"]:
        move: tuple[Status, Status] = "new", "in_progress"
        entries.append(_entry(item["started_at"], worker, "claimed", move, job_id=item["job_id"]))
    if item["ended_as"]:
        move = "in_progress", item["ended_as"]
        if reason := item["abandoned_because"]:
            entries.append(_entry(item["ended_at"], "workyard", "abandoned", move, reason=reason))
        else:
            entries.append(_entry(item["ended_at"], worker, "finished", move, error=item["error"]))
    entries.sort(key=lambda entry: entry.time)
    if len(entries) > 1 and (entries[1].action, entries[1].time) == ("claimed", created_at):
        del entries[1]  # It was added with `start`.
        entries[0].to_status = "in_progress"
    return entries


@routes.get("/items/{id:id}/comments")
async def list_comments(
    call: Viewer, id: int, query: Annotated[ListQuery, Query()]
) -> Page[Comment]:
    place = {"queue_id": (await queues.of_item(call, id)).id, "item_id": id}
    select = f"SELECT {_COMMENT} FROM comment"
    rows, cursor = await listing.page(call.service.db, select, place, query)
    return Page(items=[Comment(**row) for row in rows], next=cursor)


@routes.post("/items/{id:id}/comments", status_code=201)
async def add_comment(call: Reviewer, id: int, comment: NewComment) -> Comment:
    [row] = await call.service.db.fetch(
        "INSERT INTO comment (queue_id, item_id, by_user, text) VALUES ($1, $2, $3, $4) "
        f"RETURNING {_COMMENT}",
        *((await queues.of_item(call, id)).id, id, call.caller.user, comment.text),
    )
    return Comment(**row)
