"""What is done to many items at once: reviewers, review statuses and deletion."""

from typing import Any

from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.errors import NotFoundError, TooLargeError
from workyard.contracts.item_admin import Refusals
from workyard.uipath.directory import USER
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import Shown
from workyard.uipath.fields import Fields, choose
from workyard.uipath.items import ITEM, REVIEW_STATUSES, row_version
from workyard.uipath.visit import Visit, read

endpoints = Endpoints()

_VERDICTS = {theirs: ours for theirs, ours in REVIEW_STATUSES.items() if ours != "none"}


async def _current_and_stale(visit: Visit, body: Fields) -> tuple[list[int], list[int]]:
    """An item is stale if it has changed since the caller read its `RowVersion`."""
    if len(body.need("queueItems", list[object])) > limits.PAGE_ITEMS:
        raise TooLargeError("batch_too_large", f"Send at most {limits.PAGE_ITEMS:,} queueItems.")
    seen = {item.need("Id", int): item.text("RowVersion") for item in body.parts("queueItems")}
    items = await ITEM.having(
        visit, "id", [item_id for item_id, version in seen.items() if version]
    )
    current = {item.id: row_version(item) for item in items}
    stale = [item_id for item_id, sent in seen.items() if sent and current.get(item_id) != sent]
    return [item_id for item_id in seen if item_id not in stale], stale


def _reply(failed: list[int]) -> Shown:
    return {"Success": not failed, "FailedItems": sorted(failed)}


async def _review(visit: Visit, body: Fields, action: str, **wanted: Any) -> Shown:
    ids, stale = await _current_and_stale(visit, body)
    refusals = read(
        await visit.call("POST", f"/reviews/{action}", {"ids": ids, **wanted}), Refusals
    )
    return _reply([*stale, *(error.id for error in refusals.errors)])


@endpoints.on("POST", "QueueItems/^SetItemReviewer")
async def set_reviewer(visit: Visit) -> Shown:
    body = await visit.body()
    user = await USER.with_id(visit, body.need("userId", int))
    return await _review(visit, body, "assign", reviewer=user.name)


@endpoints.on("POST", "QueueItems/^UnsetItemReviewer")
async def unset_reviewer(visit: Visit) -> Shown:
    return await _review(visit, await visit.body(), "assign", reviewer=None)


@endpoints.on("POST", "QueueItems/^SetItemReviewStatus")
async def set_review_status(visit: Visit) -> Shown:
    body = await visit.body()
    status = choose("status", body.text("status"), _VERDICTS)
    return await _review(visit, body, "status", status=status)


@endpoints.on("POST", "QueueItems/^DeleteBulk")
async def delete_items(visit: Visit) -> Shown:
    ids, failed = await _current_and_stale(visit, await visit.body())
    for item_id in ids:
        try:
            await visit.call("DELETE", path("items", item_id))
        except NotFoundError:
            failed.append(item_id)
    return _reply(failed)
