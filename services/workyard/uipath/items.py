"""Reading, changing and deleting items."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from typing import Any, get_args
from uuid import UUID

from msgspec import Raw

from workyard.contracts.addresses import path
from workyard.contracts.documents import decode, encode
from workyard.contracts.errors import ConflictError, ForbiddenError
from workyard.contracts.filters import AllOf, Comparison, write_condition
from workyard.contracts.item_admin import HistoryEntry
from workyard.contracts.items import PRIORITIES, Item, ReviewStatus, Status
from workyard.contracts.uipath import id_in, key_of
from workyard.uipath import reads
from workyard.uipath.definitions import QUEUE
from workyard.uipath.directory import USER
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import (
    AMENDED,
    Entity,
    Property,
    Shown,
    id_of,
    key,
    one_of,
    same,
    uuid_in,
)
from workyard.uipath.fields import as_text, given, in_pascal, unsupported
from workyard.uipath.visit import IDS_AT_ONCE, Visit, read

endpoints = Endpoints()

STATUSES = in_pascal(get_args(Status.__value__))
REVIEW_STATUSES = in_pascal(get_args(ReviewStatus.__value__))
ITEM_PRIORITIES = in_pascal(PRIORITIES)
EXCEPTIONS = frozendict(BusinessException="business", ApplicationException="application")

_EXCEPTION_TYPE = one_of("error_type", EXCEPTIONS, lambda item: item.error and item.error.type)


def _key(item: Item[Raw]) -> str:
    with suppress(ValueError):
        if item.key == str(UUID(item.key or "")):
            return item.key
    return key_of("item", item.chain[0])


def _key_meaning(name: str, value: Any) -> list[tuple[str, Any]]:
    first_id = id_in("item", wanted := uuid_in(name, value))
    return [("first_id", first_id) if first_id else ("key", str(wanted))]


def row_version(item: Item[Raw]) -> str:
    """Changes with whatever a reviewer decides on."""
    seen = item.id, item.status, item.review_status, item.reviewer, item.payload
    return base64.b64encode(hashlib.sha256(encode(seen)).digest()[:8]).decode()


def _exception(item: Item[Raw]) -> Shown | None:
    if item.error is None:
        return None
    kind = _EXCEPTION_TYPE.value(item)
    return {"Type": kind, "Reason": item.error.reason, "Details": item.error.details}


async def _amend(visit: Visit, items: Sequence[Item[Raw]], shown: list[Shown]) -> None:
    by_review = set()
    with suppress(ForbiddenError):  # A worker cannot read history.
        for ids in batched({i.retry_of for i in items if i.retry_of}, IDS_AT_ONCE, strict=False):
            where = AllOf((Comparison("item_id", "in", ids), Comparison("action", "eq", "retried")))
            entries = await visit.all("/items/history", write_condition(where))
            by_review |= {read(entry, HistoryEntry).item_id for entry in entries}
    for item, fields in zip(items, shown, strict=True):
        fields["ManualAncestorId"] = item.retry_of if item.retry_of in by_review else None
        fields["OrganizationUnitId"] = visit.folder_ids.get(item.folder)


ITEM = Entity(
    "queue item",
    "/items",
    lambda document: decode(document, Item[Raw]),
    {
        "Id": same("id"),
        "Key": Property(_key, meaning=_key_meaning),
        "UniqueKey": key("attempt"),
        "QueueDefinitionId": same("queue_id"),
        "Status": one_of("status", STATUSES),
        "Priority": one_of("priority", ITEM_PRIORITIES),
        "Reference": same("reference"),
        "SpecificContent": Property(lambda item: item.payload),
        "SpecificData": Property(lambda item: as_text(item.payload), "payload"),
        "Output": Property(lambda item: item.output),
        "OutputData": Property(lambda item: as_text(item.output), "output"),
        "Progress": same("progress"),
        "ProcessingException": Property(_exception),
        "ProcessingExceptionType": _EXCEPTION_TYPE,
        "ReviewStatus": one_of("review_status", REVIEW_STATUSES),
        "ReviewerUserId": id_of(USER, "reviewer"),
        "DeferDate": same("defer_until"),
        "DueDate": same("deadline"),
        "CreationTime": same("created_at"),
        "StartProcessing": same("started_at"),
        "EndProcessing": same("ended_at"),
        "RetryNumber": same("retry_number"),
        "AncestorId": same("retry_of"),
        "ManualAncestorId": AMENDED,
        "RowVersion": Property(row_version),
        "OrganizationUnitId": AMENDED,
        "OrganizationUnitFullyQualifiedName": Property(lambda item: item.folder),
    },
    paths={
        "QueueDefinitionName": same("queue"),
        "QueueDefinition/Name": same("queue"),
        "QueueDefinition/Id": same("queue_id"),
        "Robot/Name": same("worker"),
        "ReviewerUser/UserName": same("reviewer"),
        "ProcessingException/Type": _EXCEPTION_TYPE,
        "ProcessingException/Reason": same("error_reason"),
    },
    expansions={
        "QueueDefinition": id_of(QUEUE, "queue"),
        "ReviewerUser": id_of(USER, "reviewer"),
        "Robot": Property(lambda item: item.worker and {"Name": item.worker}),
    },
    amend=_amend,
)


async def find(visit: Visit, id: int) -> Item[Raw]:
    item = ITEM.read(await visit.call("GET", path("items", id)))
    visit.folder = item.folder
    return item


endpoints.readable("QueueItems", ITEM, find)


@endpoints.on("GET", "QueueItems({id})/^GetItemProcessingHistory")
async def list_attempts(visit: Visit, id: int) -> Shown:
    return await reads.listing(visit, ITEM, Comparison("id", "in", (await find(visit, id)).chain))


@endpoints.on("PUT", "QueueItems({id})")
async def change_item(visit: Visit, id: int) -> Shown:
    """Clients send the whole item back, so only what differs is asked for."""
    body, item = await visit.body(), await find(visit, id)
    body.refuse("RiskSlaDate")
    if body.text("RowVersion") not in (None, row_version(item)):
        raise ConflictError("item_changed", f"Item {id} has changed. Read it again.")
    for name, value in {"Reference": item.reference, "Progress": item.progress}.items():
        if body.text(name) not in (None, value):
            raise unsupported(f"changing an item's {name} with PUT")
    wanted = given(
        payload=body.document("SpecificContent", "payload"),
        priority=body.choice("Priority", ITEM_PRIORITIES),
    )
    times = {"DeferDate": "defer_until", "DueDate": "deadline"}
    wanted |= {ours: body.time(theirs) for theirs, ours in times.items() if theirs in body}
    changes = {name: value for name, value in wanted.items() if value != getattr(item, name)}
    changed = await visit.call("PATCH", path("items", id), changes)
    return await ITEM.show_one(visit, ITEM.read(changed))


@endpoints.on("DELETE", "QueueItems({id})")
async def delete_item(visit: Visit, id: int) -> None:
    await visit.call("DELETE", path("items", id))
