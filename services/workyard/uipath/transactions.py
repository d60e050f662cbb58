"""Adding items, starting transactions, and reporting on them."""

from contextlib import suppress
from typing import Any

from msgspec import Raw

from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode
from workyard.contracts.errors import ConflictError, InvalidError, TooLargeError, WorkyardError
from workyard.contracts.items import BatchReply, ClaimReply
from workyard.contracts.values import name_key
from workyard.uipath.definitions import read_name
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import Shown
from workyard.uipath.fields import Fields, given, invalid, pascal
from workyard.uipath.items import EXCEPTIONS, ITEM, ITEM_PRIORITIES
from workyard.uipath.visit import Visit

endpoints = Endpoints()

_COMMIT_TYPES = frozendict(
    AllOrNothing="reject_all", StopOnFirstFailure="stop", ProcessAllIndependently="skip"
)
_NO_ITEM = "unreadable"
"""Takes the place of a row that cannot be translated, so that `on_error` counts it as any other."""


def _times(fields: Fields) -> dict[str, Any]:
    return given(defer_until=fields.time("DeferDate"), deadline=fields.time("DueDate"))


def _new_item(item: Fields) -> dict[str, Any]:
    item.refuse("RiskSlaDate", "Progress")
    return _times(item) | given(
        payload=item.document("SpecificContent", "payload"),
        reference=item.text("Reference"),
        priority=item.choice("Priority", ITEM_PRIORITIES),
        key=item.text("Key"),
    )


async def _add(visit: Visit, item: Fields, **more: Any) -> Shown:
    added = await visit.once(
        path("queues", read_name(item, "Name"), "items"), _new_item(item) | more
    )
    stored = ITEM.read(added)
    if more.get("start") and stored.claim is None:
        detail = f"This Key belongs to item {stored.id}, which this request did not start."
        raise ConflictError("already_started", detail)
    return await ITEM.show_one(visit, stored)


@endpoints.on("POST", "Queues/^AddQueueItem", 201)
async def add_item(visit: Visit) -> Shown:
    return await _add(visit, (await visit.body()).part("itemData"))


@endpoints.on("POST", "Queues/^BulkAddQueueItems")
async def add_items(visit: Visit) -> Shown:
    body = await visit.body()
    documents = body.need("queueItems", list[Raw])
    if len(documents) > limits.BATCH_ITEMS:
        raise TooLargeError("batch_too_large", f"A batch has at most {limits.BATCH_ITEMS:,} items.")
    queue = read_name(body, "queueName")
    rows: list[Any] = []
    unreadable: dict[int, WorkyardError] = {}
    for index, document in enumerate(documents):
        try:
            row = Fields(document)
            if name_key(row.text("Name") or queue) != name_key(queue):
                raise invalid("The item's Name is not the queueName.")
            rows.append(_new_item(row))
        except WorkyardError as error:
            rows.append(_NO_ITEM)
            unreadable[index] = error
    batch = given(items=rows, on_error=body.choice("commitType", _COMMIT_TYPES))
    try:
        reply = await visit.once(path("queues", queue, "items", "batch"), batch)
        errors = decode(reply, BatchReply).errors
    except WorkyardError as refusal:
        if not (errors := refusal.errors):
            raise
    failed = []
    for refused in errors:
        cause = unreadable.get(refused.index, refused)
        failed.append(
            {
                "Ordinal": refused.index + 1,
                "ErrorCode": pascal(cause.code),
                "ErrorMessage": cause.detail,
            }
        )
    return {"Success": not failed, "FailedItems": failed}


@endpoints.on("POST", "Queues/^StartTransaction")
async def start_transaction(visit: Visit) -> Shown | None:
    wanted = (await visit.body()).part("transactionData")
    if wanted.raw("SpecificContent") is not None:
        return await _add(visit, wanted, start=True)
    wanted.refuse("DeferDate", "DueDate")
    reference = wanted.text("Reference")
    is_prefix = wanted.choice("ReferenceFilterOption", {"Equals": False, "StartsWith": True})
    if is_prefix is not None and wanted.get("Reference", str) == "":
        raise invalid("Reference is empty. Leave it out to take any item.")
    claim = {"reference": {"prefix": reference} if reference and is_prefix else reference}
    reply = await visit.once(path("queues", read_name(wanted, "Name"), "claim"), claim)
    for item in decode(reply, ClaimReply).items:
        return await ITEM.show_one(visit, item)
    return None


def _report(result: Fields) -> tuple[str, dict[str, Any], list[str]]:
    """Return Workyard's action, its body, and the fields for which it has no place."""
    succeeded = result.get("IsSuccessful", bool)
    error = result.part("ProcessingException") if result.in_use(["ProcessingException"]) else None
    has_error = error is not None and error.in_use(["Type", "Reason", "Details"])
    if not succeeded and not has_error and (times := _times(result)):
        return "postpone", times, ["Output", "Analytics"]
    if succeeded is None and not has_error:
        raise invalid("IsSuccessful is required, unless DeferDate or DueDate postpones the item.")
    report = given(output=result.document("Output", "output"))
    if succeeded:
        left_over = ["ProcessingException", "DeferDate", "DueDate", "Analytics"]
        return "result", report | {"status": "successful"}, left_over
    error = error if error is not None else Fields(b"{}")
    report["error"] = {
        "type": error.choice("Type", EXCEPTIONS) or "application",
        "reason": error.text("Reason") or "",
        "details": error.text("Details"),
    }
    return "result", report | {"status": "failed"}, ["DeferDate", "DueDate", "Analytics"]


@endpoints.on("POST", "Queues({id})/^SetTransactionResult")
async def set_result(visit: Visit, id: int) -> Shown:
    """There is no claim token, so only the key that started the transaction is accepted."""
    result = (await visit.lenient_body()).part("transactionResult")
    action, report, left_over = _report(result)
    # The result decides: it may be a repeat or a late one, and bad progress must not lose it.
    with suppress(ConflictError, InvalidError):
        if progress := result.text("Progress"):
            await visit.call("POST", path("items", id, "progress"), {"progress": progress})
    await visit.call("POST", path("items", id, action), report)
    # Refused first, work that was done could be reported as failed, and be done again.
    if lost := result.in_use(left_over):
        detail = f"The result was recorded, but without {', '.join(lost)}: Workyard cannot keep it."
        raise InvalidError("not_supported", detail)
    return {}


@endpoints.on("POST", "QueueItems({id})/^SetTransactionProgress")
async def set_progress(visit: Visit, id: int) -> Shown:
    progress = (await visit.lenient_body()).need("progress", str)
    await visit.call("POST", path("items", id, "progress"), {"progress": progress})
    return {}
