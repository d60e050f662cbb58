"""Items' history."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query

from workyard.contracts.filters import listed_values, read_condition, requirements
from workyard.contracts.item_admin import HistoryEntry
from workyard.contracts.items import Status
from workyard.contracts.models import ListQuery, Page
from workyard.item_state import queues
from workyard.kit import filtering, listing
from workyard.kit.access import Call, Viewer
from workyard.kit.filtering import columns
from workyard.kit.routing import api_router

routes = api_router("Items")

_IDS_PER_ITEM = 1_000_000
_SEARCHABLE = columns(
    id=int,
    item_id=int,
    time=datetime,
    user=str,
    action=str,
    from_status=Status,
    to_status=Status,
)

# The item's own rows tell the ordinary steps. Those have no id, so an entry's is made of its
# item's and its position. A claim at the instant of arrival is an add with `start`.
_ENTRIES = f"""
    SELECT id, item_id, time, "user", action, from_status, to_status, details FROM (
        SELECT v.queue_id, v.id AS item_id, entry.* FROM item_view AS v, LATERAL (
            SELECT v.id * {_IDS_PER_ITEM} + row_number() OVER (ORDER BY time, turn, place) AS id, *
            FROM (
                SELECT created_at AS time, 0 AS turn, 0::bigint AS place, created_by AS "user",
                       'added' AS action, NULL AS from_status,
                       CASE WHEN started_at = created_at OR EXISTS (
                           SELECT FROM history WHERE queue_id = v.queue_id AND item_id = v.id
                             AND action = 'claimed' AND time = created_at
                       ) THEN 'in_progress' ELSE 'new' END AS to_status,
                       json_build_object('retry_of', retry_of) AS details
                UNION ALL
                SELECT time, 1, id, by_user, action, from_status, to_status, details
                FROM history WHERE queue_id = v.queue_id AND item_id = v.id
                UNION ALL
                SELECT started_at, 2, 0, worker, 'claimed', 'new', 'in_progress',
                       json_build_object('job_id', job_id)
                WHERE started_at IS NOT NULL
                UNION ALL
                SELECT ended_at, 3, 0, worker, 'finished', 'in_progress', ended_as,
                       json_build_object('error', error)
                WHERE ended_as IS NOT NULL AND abandoned_because IS NULL
                UNION ALL
                SELECT ended_at, 3, 0, 'workyard', 'abandoned', 'in_progress', ended_as,
                       json_build_object('reason', abandoned_because)
                WHERE ended_as IS NOT NULL AND abandoned_because IS NOT NULL
            ) AS step
            WHERE (action, time) <> ('claimed', created_at)
        ) AS entry
    ) AS entries
    """

Asked = Annotated[ListQuery, Query()]


@routes.get("/items/{id:id}/history")
async def get_item_history(call: Viewer, id: int, query: Asked) -> Page[HistoryEntry]:
    """Oldest first."""
    queue = await queues.of_item(call, id)
    return await _page(call, {"queue_id": queue.id, "item_id": id}, query)


@routes.get("/items/history")
async def list_history(call: Viewer, query: Asked) -> Page[HistoryEntry]:
    """Of all items in the folder, item by item. Slow unless `where` lists ids or item ids."""
    place = {"queue_id": [queue.id for queue in await queues.within(call, [call.folder.id])]}
    where = read_condition(query.where)
    filtering.where(where, _SEARCHABLE, [])  # From here on, its values are valid.
    for part in requirements(where):
        if ids := listed_values(part, "id"):
            place["item_id"] = [each // _IDS_PER_ITEM for each in ids]
    return await _page(call, place, query)


async def _page(call: Call, place: dict[str, Any], query: ListQuery) -> Page[HistoryEntry]:
    found = await listing.find(call.service.db, _ENTRIES, place, query, _SEARCHABLE)
    return found.page(HistoryEntry(**row) for row in found.rows)
