"""Lists of items: finding them, acting on many, and exporting them."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any, get_args

from starlette.responses import Response, StreamingResponse

from workyard.console.routing import Pages
from workyard.console.visit import PAGE_ROWS, Listing, Visit
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode
from workyard.contracts.errors import InvalidError
from workyard.contracts.items import PRIORITIES, ErrorType, ItemPage, ReviewStatus, Status
from workyard.contracts.values import counted
from workyard.files.exports import export_csv, export_json_lines

pages = Pages()

_CHOICES = frozendict(
    status=get_args(Status.__value__),
    review_status=get_args(ReviewStatus.__value__),
    error_type=get_args(ErrorType.__value__),
    priority=PRIORITIES,
)
_VERDICTS = frozendict(in_review="Marked as in review", verified="Verified", retried="Retried")


def _filters(visit: Visit) -> dict[str, Any]:
    times = visit.asked("created_since", "created_until")
    texts = visit.asked(*_CHOICES, "reference_prefix", "payload", "key", "reviewer", "job_id")
    return texts | {name: visit.instant(typed) for name, typed in times.items()}


def _items_path(visit: Visit) -> str:
    queue = visit.query.get("queue")
    return path("queues", queue, "items") if queue else "/items"


async def _page(visit: Visit, address: str, **filters: Any) -> Listing:
    cursor = visit.query.get("cursor")
    reply = await visit.link.call("GET", address, limit=PAGE_ROWS, cursor=cursor, **filters)
    page = decode(reply, ItemPage)
    return Listing(page.items, page.next)


@pages.get("/transactions")
async def transactions(visit: Visit) -> Response:
    filters = _filters(visit)
    queues, users = await asyncio.gather(visit.names("/queues"), visit.names("/users"))
    found, error = Listing([]), None
    try:
        found = await _page(visit, _items_path(visit), order="newest", **filters)
    except InvalidError as refusal:
        error = refusal
    return visit.show(
        "transactions",
        error.status if error else 200,
        found=found,
        filters=filters,
        error=error,
        choices=_CHOICES,
        queues=queues,
        users=users,
    )


@pages.get("/reviews")
async def review_requests(visit: Visit) -> Response:
    wanted: dict[str, Any] = visit.asked("review_status") or {
        "review_status": ["none", "in_review"],
        "status": ["failed", "abandoned"],
    }
    return visit.show("reviews", found=await _page(visit, "/reviews", folder=None, **wanted))


def _selection(visit: Visit) -> dict[str, list[str]]:
    """The ticked ids, by queue."""
    by_queue = defaultdict(list)
    for value in visit.form.getlist("item"):
        item_id, _, queue = str(value).partition("/")
        by_queue[queue].append(item_id)
    if not by_queue:
        raise InvalidError("nothing_selected", "Tick the items first.")
    return by_queue


def _report(visit: Visit, done: str, count: int, refused: int, errors: list[Any]) -> Response:
    message = f"{done}: {counted(count, 'item')}."
    if refused:
        message += f" Refused: {refused:,}. {errors[0]['detail']}"
    return visit.done(message, well=not refused)


async def _review(visit: Visit, verb: str, done: str, **fields: Any) -> Response:
    ids = [*ids for ids in _selection(visit).values()]
    reply = await visit.send("POST", path("reviews", verb), {"ids": ids, **fields}, folder=None)
    errors = reply["errors"]
    return _report(visit, done, len(ids) - len(errors), len(errors), errors)


@pages.post("/transactions/assign")
async def assign(visit: Visit) -> Response:
    reviewer = visit.field("reviewer") or None
    done = f"Assigned to {reviewer}" if reviewer else "Unassigned"
    return await _review(visit, "assign", done, reviewer=reviewer)


@pages.post("/transactions/judge")
async def judge(visit: Visit) -> Response:
    verdict = visit.field("verdict")
    return await _review(visit, "status", _VERDICTS.get(verdict, ""), status=verdict)


@pages.post("/transactions/bulk")
async def change_many(visit: Visit) -> Response:
    action = visit.field("action")
    scopes: dict[str, dict[str, Any]]
    if visit.field("all_matching"):
        scopes = {visit.query.get("queue", ""): {"filter": _filters(visit) | {"all": True}}}
    else:
        scopes = {queue: {"ids": ids} for queue, ids in _selection(visit).items()}
    replies = [
        await visit.send("POST", path("queues", queue, "items", "bulk"), {"action": action} | scope)
        for queue, scope in scopes.items()
    ]
    changed, refused = (sum(reply[name] for reply in replies) for name in ("changed", "refused"))
    done = "Retried" if action == "retry" else "Deleted"
    return _report(visit, done, changed, refused, [*reply["errors"] for reply in replies])


@pages.get("/transactions/export")
async def export(visit: Visit) -> Response:
    as_lines = visit.query.get("format") == "jsonl"

    async def read(cursor: str | None) -> ItemPage:
        paging: dict[str, Any] = {"limit": limits.PAGE_ITEMS, "cursor": cursor}
        reply = await visit.link.call("GET", _items_path(visit), **paging, **_filters(visit))
        return decode(reply, ItemPage)

    async def chunks(page: ItemPage, *, header: bool = True) -> AsyncIterator[bytes]:
        while True:
            items = page.items
            written = export_json_lines(items) if as_lines else export_csv(items, header=header)
            yield await asyncio.to_thread(b"".join, written)
            if not page.next:
                return
            page, header = await read(page.next), False

    name, media_type = (
        ("items.jsonl", "application/jsonl") if as_lines else ("items.csv", "text/csv")
    )
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    # The first page is read now, so that a refusal is shown rather than downloaded.
    return StreamingResponse(chunks(await read(None)), headers=headers, media_type=media_type)
