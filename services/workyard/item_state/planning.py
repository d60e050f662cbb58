"""Deciding what becomes of each row of an add. No I/O."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Raw

from workyard.contracts.documents import check_document, decode, digest, encode
from workyard.contracts.errors import ConflictError, InvalidError, RowError, WorkyardError
from workyard.contracts.items import BatchReply, NewItem, OnError
from workyard.item_state.queues import StoredQueue
from workyard.kit.keys import Caller

_ERRORS_SHOWN = 1000
_MAY_START = ("admin", "operator", "worker")


@dataclass(eq=False)
class Addition:
    """One request or message. A row that could not be read is there as its error."""

    rows: Sequence[NewItem | WorkyardError]
    sender: Caller
    on_error: OnError = "reject_all"
    request_id: str | None = None
    digest: bytes = b""
    """Of the request, to notice a `request_id` that is used again for something else."""
    traceparent: str | None = None
    size: int = 0


@dataclass
class Added:
    ids: list[int] = field(default_factory=list)
    errors: list[RowError] = field(default_factory=list)
    new_ids: list[int] = field(default_factory=list)
    new_rows: list[NewItem] = field(default_factory=list)
    refusal: WorkyardError | None = None
    """Why nothing of it was stored."""
    is_repeat: bool = False
    """This very request has stored it before."""

    @property
    def reply(self) -> BatchReply:
        return BatchReply(self.ids, self.errors)


class FirstUse(NamedTuple):
    """The item that a key belongs to, with the content first sent or else its digest."""

    item_id: int
    content: NewItem | bytes


class Request(NamedTuple):
    digest: bytes
    reply: bytes


def request_id_reused() -> ConflictError:
    detail = "This request_id was used for a different request. Give each request its own."
    return ConflictError("request_id_reused", detail)


def check_times(*times: datetime | None) -> None:
    if any(time and not 1 < time.year < 9999 for time in times):
        raise InvalidError("invalid_request", "The year of a time must lie between 2 and 9998.")


def check_payload(queue: StoredQueue, payload: Raw) -> None:
    check_document(payload, "payload")
    if queue.rules.payload and (complaint := queue.rules.payload.complaint(payload)):
        detail = f"The payload does not fit the schema of queue {queue.name!r}: {complaint}."
        raise InvalidError("payload_invalid", detail)


def _settings(item: NewItem) -> tuple[object, ...]:
    times = (time and time.astimezone(UTC) for time in (item.defer_until, item.deadline))
    return item.reference, item.priority, *times


def content_digest(item: NewItem) -> bytes:
    return hashlib.sha256(digest(item.payload) + encode(_settings(item))).digest()


def _difference(item: NewItem, first: NewItem | bytes) -> str:
    if isinstance(first, bytes):
        return "content"
    names = ("reference", "priority", "defer_until", "deadline")
    return next((n for n in names if getattr(item, n) != getattr(first, n)), "payload")


def _is_repeat(item: NewItem, first: NewItem | bytes) -> bool:
    if isinstance(first, bytes):
        return first == content_digest(item)
    return _settings(item) == _settings(first) and (
        item.payload == first.payload or digest(item.payload) == digest(first.payload)
    )


@dataclass
class Planner:
    """Plans additions one after another, each seeing what the earlier ones will store."""

    queue: StoredQueue
    hands_out_items: bool
    ids: Iterator[int]
    keys: dict[str, FirstUse]
    references: dict[str, int]
    requests: dict[tuple[str, str], Request]

    def plan(self, addition: Addition) -> Added:
        request = (addition.sender.id, addition.request_id or "")
        if earlier := self.requests.get(request):
            if earlier.digest != addition.digest:
                return Added(refusal=request_id_reused())
            reply = decode(earlier.reply, BatchReply)
            return Added(reply.ids, reply.errors, is_repeat=True)
        added = self._plan_rows(addition)
        if addition.request_id and added.new_ids:
            self.requests[request] = Request(addition.digest, encode(added.reply))
        return added

    def _plan_rows(self, addition: Addition) -> Added:
        added = Added()
        first_error = None
        for index, row in enumerate(addition.rows):
            try:
                if isinstance(row, WorkyardError):
                    raise row
                added.ids.append(self._accept(row, addition, added))
            except WorkyardError as error:
                first_error = first_error or error
                added.errors.append(RowError(index, error.code, error.detail))
                if addition.on_error == "stop":
                    break
        if first_error and addition.on_error == "reject_all":
            for row in added.new_rows:
                self.keys.pop(row.key or "", None)
                self.references.pop(row.reference or "", None)
            return Added(refusal=_refusal(first_error, added.errors, len(addition.rows)))
        return added

    def _accept(self, row: NewItem, addition: Addition, added: Added) -> int:
        if row.defer_until or row.deadline:
            check_times(row.defer_until, row.deadline)
        if row.request_id and row.request_id != addition.request_id:
            detail = "A request_id belongs to the whole batch. To identify a row, use key."
            raise InvalidError("invalid_request", detail)
        if row.key and (first := self.keys.get(row.key)):
            check_document(row.payload, "payload")
            if _is_repeat(row, first.content):
                return first.item_id
            other = _difference(row, first.content)
            detail = f"Key {row.key!r} belongs to item {first.item_id}, sent with another {other}."
            raise ConflictError("key_conflict", detail)
        check_payload(self.queue, row.payload)
        if row.start:
            self._check_start(row, addition.sender)
        item_id = next(self.ids)
        if self.queue.rules.spec.unique_reference:
            self._take_reference(row.reference, item_id)
        if row.key:
            self.keys[row.key] = FirstUse(item_id, row)
        added.new_ids.append(item_id)
        added.new_rows.append(row)
        return item_id

    def _check_start(self, row: NewItem, sender: Caller) -> None:
        if sender.role not in _MAY_START:
            detail = "Only a worker can add an item with start, since someone has to finish it."
            raise InvalidError("start_not_allowed", detail)
        if row.defer_until:
            raise InvalidError("invalid_request", "Give start or defer_until, not both.")
        if not self.hands_out_items:
            detail = f"Queue {self.queue.name!r} is paused or on hold, so no item can start."
            raise ConflictError("queue_paused", detail)

    def _take_reference(self, reference: str | None, item_id: int) -> None:
        if reference is None:
            detail = f"Queue {self.queue.name!r} has unique references, so each item needs one."
            raise InvalidError("reference_required", detail)
        if self.references.setdefault(reference, item_id) != item_id:
            detail = f"Reference {reference!r} is taken already in queue {self.queue.name!r}."
            raise ConflictError("duplicate_reference", detail)


def _refusal(first: WorkyardError, errors: list[RowError], rows: int) -> WorkyardError:
    detail = first.detail
    if rows > 1:
        others = f" {len(errors) - 1:,} more rows were refused." if len(errors) > 1 else ""
        detail = f"Row {errors[0].index}: {detail}{others} Nothing was added."
    return type(first)(first.code, detail, errors[:_ERRORS_SHOWN])
