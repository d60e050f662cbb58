"""Reading the rows of a batch or a message, so that a bad row can be named. No I/O."""

import hashlib
from functools import cache
from typing import Literal, NamedTuple

from msgspec import Raw, Struct, defstruct

from workyard.contracts import limits
from workyard.contracts.documents import EMPTY_OBJECT, decode
from workyard.contracts.errors import InvalidError, TooLargeError, WorkyardError
from workyard.contracts.items import Label, NewItem
from workyard.kit.tracing import valid_traceparent


class _CloudEvent(Struct):
    specversion: Literal["1.0"]
    id: str
    source: str
    subject: Label | None = None
    data: Raw = EMPTY_OBJECT
    data_base64: str | None = None
    traceparent: str | None = None


class _MaybeCloudEvent(Struct):
    specversion: Raw = Raw()


class _Rows(Struct):
    items: Raw


class Message(NamedTuple):
    rows: list[NewItem | WorkyardError]
    request_id: str | None
    traceparent: str | None

    @property
    def can_be_repeated(self) -> bool:
        """Whether storing it twice would store nothing twice."""
        keyed = (row.key for row in self.rows if isinstance(row, NewItem))
        return bool(self.request_id) or all(keyed)


def too_many() -> TooLargeError:
    detail = f"One request or message holds at most {limits.BATCH_ITEMS:,} items. Split it."
    return TooLargeError("batch_too_large", detail)


@cache
def _first_rows() -> type[Struct]:
    fields = [(f"row{number}", Raw, Raw()) for number in range(limits.BATCH_ITEMS + 1)]
    return defstruct("FirstRows", fields, array_like=True, gc=False)


def check_count(array: bytes | Raw) -> None:
    """Count before building rows: 16 MiB can hold five million, which would fill the memory."""
    text = bytes(array)
    may_be_long = text.count(b",") >= limits.BATCH_ITEMS and text.lstrip().startswith(b"[")
    if may_be_long and getattr(decode(text, _first_rows()), f"row{limits.BATCH_ITEMS}"):
        raise too_many()


def check_batch(body: bytes) -> None:
    if body.count(b",") >= limits.BATCH_ITEMS:
        check_count(decode(body, _Rows).items)


def row_or_error(row: Raw) -> NewItem | WorkyardError:
    try:
        return decode(row, NewItem)
    except WorkyardError as error:
        if "unknown field" in error.detail and b'"payload"' not in bytes(row):
            return InvalidError(error.code, f"{error.detail} An item's data goes in `payload`.")
        return error


def read(body: bytes, message_id: str | None) -> Message:
    """One item or CloudEvent, or an array of them."""
    if len(body) > limits.MESSAGE_BYTES:
        detail = f"The message takes {len(body):,} bytes and the limit is 16 MiB. Split it."
        raise TooLargeError("message_too_large", detail)
    is_array = body.lstrip()[:1] == b"["
    check_count(body)
    rows: list[NewItem | WorkyardError]
    traceparent = None
    try:
        rows = [*decode(body, list[NewItem])] if is_array else [decode(body, NewItem)]
    except WorkyardError:
        elements = decode(body, list[Raw]) if is_array else [Raw(body)]
        rows, traces = map(list, zip(*map(_item_or_cloud_event, elements), strict=True))
        traceparent = next(filter(None, map(valid_traceparent, traces)), None)
    if message_id:
        for number, row in enumerate(rows):
            if isinstance(row, NewItem) and not row.key:
                row.key = _as_key(f"{message_id}#{number}" if is_array else message_id)
    only = None if is_array else rows[0]
    return Message(rows, only.request_id if isinstance(only, NewItem) else None, traceparent)


def _item_or_cloud_event(element: Raw) -> tuple[NewItem | WorkyardError, str | None]:
    try:
        if not decode(element, _MaybeCloudEvent).specversion:
            return row_or_error(element), None
        event = decode(element, _CloudEvent)
    except WorkyardError as error:
        return error, None
    if event.data_base64 is not None:
        detail = "A payload is JSON, so send it in the CloudEvent's data, not in data_base64."
        return InvalidError("invalid_request", detail), None
    key = _as_key(f"{event.source} {event.id}")
    return NewItem(event.data, event.subject, key=key), event.traceparent


def _as_key(text: str) -> str:
    fits = len(text) <= limits.KEY_CHARACTERS and "\0" not in text
    return text if fits else f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
