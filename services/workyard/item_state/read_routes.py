"""Reading and searching items."""

from typing import Annotated

from fastapi import Query
from msgspec import Raw

from workyard.contracts.errors import ForbiddenError
from workyard.contracts.filters import read_condition
from workyard.contracts.item_admin import ItemQuery
from workyard.contracts.items import Item, ItemPage
from workyard.contracts.models import Name
from workyard.item_state import queues, reading, reviews
from workyard.item_state.queues import StoredQueue
from workyard.item_state.search import Search
from workyard.kit.access import Call, Viewer, allow
from workyard.kit.listing import Window
from workyard.kit.routing import api_router

routes = api_router("Items")
review_routes = api_router("Reviews")

_PAGING = frozenset({"limit", "cursor", "order"})

Filters = Annotated[ItemQuery, Query()]
ViewerOrProducer = Annotated[Call, allow("admin", "operator", "reviewer", "viewer", "producer")]


@routes.get("/queues/{name}/items")
async def list_queue_items(call: ViewerOrProducer, name: Name, query: Filters) -> ItemPage:
    """A producer can ask only by `key`, and gets each attempt without its payload."""
    is_producer = call.caller.role == "producer"
    if is_producer and set(query.model_dump(exclude_defaults=True)) - _PAGING != {"key"}:
        raise ForbiddenError("role_forbidden", "A producer can look items up only by their key.")
    page = await _page(call, [await queues.find(call, name)], query)
    if is_producer:
        page.items = [reading.for_producer(item) for item in page.items]
    return page


@routes.get("/items")
async def list_items(call: Viewer, query: Filters) -> ItemPage:
    """The items of all queues in the folder."""
    return await _page(call, await queues.within(call, [call.folder.id]), query)


@review_routes.get("/reviews")
async def list_review_requests(call: Viewer, query: Filters) -> ItemPage:
    """The items assigned to the caller. Without `folder`: from every folder of the key."""
    query.reviewer = call.caller.user
    return await _page(call, await queues.within(call, call.folders_asked_for), query)


@routes.get("/items/{id:id}")
async def get_item(call: Viewer, id: int) -> Item[Raw]:
    return await reading.item(call, await queues.of_item(call, id), id)


async def _page(call: Call, among: list[StoredQueue], query: ItemQuery) -> ItemPage:
    query.reviewer = reviews.as_spelled(call, query.reviewer)
    db, by_id = call.service.db, {queue.id: queue for queue in among}
    window = Window.of(query, newest_first=query.order == "newest")
    search = Search(list(by_id), query, read_condition(query.where))
    places = await search.find(db, window)
    page = ItemPage(await reading.items(call, by_id, places[: query.limit]), None)
    if len(page.items) < len(places):  # Also when a page of large items ends early.
        last_id = page.items[-1].id if page.items else places[0][1]
        page.next = window.cursor_after(len(page.items), last_id)
    if query.total:
        total = window.evident_total(len(places))
        page.total = await search.count(db) if total is None else total
    return page
