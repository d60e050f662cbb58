"""Comments on items."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query

from workyard.contracts.errors import ForbiddenError, not_found
from workyard.contracts.item_admin import Comment, NewComment
from workyard.contracts.models import ListQuery, Page
from workyard.item_state import queues
from workyard.item_state.edit_routes import Reviewer
from workyard.kit import listing
from workyard.kit.access import Call, Viewer
from workyard.kit.filtering import Column, columns
from workyard.kit.routing import api_router

routes = api_router("Items")

_SHOWN = 'id, item_id, by_user AS "user", text, created_at'
_SEARCHABLE = columns(id=int, item_id=int, user=Column("by_user"), text=str, created_at=datetime)
_THIS_ONE = "queue_id = ANY ($1) AND id = $2"

Asked = Annotated[ListQuery, Query()]


@routes.get("/items/{id:id}/comments")
async def list_comments(call: Viewer, id: int, query: Asked) -> Page[Comment]:
    queue = await queues.of_item(call, id)
    return await _page(call, {"queue_id": queue.id, "item_id": id}, query)


@routes.post("/items/{id:id}/comments", status_code=201)
async def add_comment(call: Reviewer, id: int, comment: NewComment) -> Comment:
    [row] = await call.service.db.fetch(
        "INSERT INTO comment (queue_id, item_id, by_user, text) VALUES ($1, $2, $3, $4) "
        f"RETURNING {_SHOWN}",
        *((await queues.of_item(call, id)).id, id, call.caller.user, comment.text),
    )
    return Comment(**row)


@routes.get("/items/comments")
async def list_folder_comments(call: Viewer, query: Asked) -> Page[Comment]:
    """The comments on all items in the folder."""
    return await _page(call, {"queue_id": await _queue_ids(call, [call.folder.id])}, query)


@routes.get("/items/comments/{id:id}")
async def get_comment(call: Viewer, id: int) -> Comment:
    return await _one(call, id, f"SELECT {_SHOWN} FROM comment WHERE {_THIS_ONE}")


@routes.put("/items/comments/{id:id}")
async def change_comment(call: Reviewer, id: int, comment: NewComment) -> Comment:
    """Only its author can."""
    _check_is_own(call, await get_comment(call, id))
    statement = f"UPDATE comment SET text = $3 WHERE {_THIS_ONE} RETURNING {_SHOWN}"
    return await _one(call, id, statement, comment.text)


@routes.delete("/items/comments/{id:id}")
async def delete_comment(call: Reviewer, id: int) -> None:
    """Only its author or an admin can."""
    if call.caller.role != "admin":
        _check_is_own(call, await get_comment(call, id))
    await _one(call, id, f"DELETE FROM comment WHERE {_THIS_ONE} RETURNING {_SHOWN}")


def _check_is_own(call: Call, comment: Comment) -> None:
    if comment.user != call.caller.user:
        raise ForbiddenError("not_the_author", f"Comment {comment.id} is {comment.user}'s.")


async def _queue_ids(call: Call, folder_ids: list[int] | None) -> list[int]:
    return [queue.id for queue in await queues.within(call, folder_ids)]


async def _one(call: Call, id: int, statement: str, *more: Any) -> Comment:
    allowed = call.caller.folder_ids
    reached = await _queue_ids(call, None if allowed is None else list(allowed))
    if row := await call.service.db.fetchrow(statement, reached, id, *more):
        return Comment(**row)
    raise not_found("comment", id)


async def _page(call: Call, place: dict[str, Any], query: ListQuery) -> Page[Comment]:
    select = f"SELECT {_SHOWN} FROM comment"
    found = await listing.find(call.service.db, select, place, query, _SEARCHABLE)
    return found.page(Comment(**row) for row in found.rows)
