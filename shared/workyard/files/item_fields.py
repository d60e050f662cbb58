"""One cell or JSON value as one field of an item."""

import unicodedata
from datetime import UTC, datetime, tzinfo

import msgspec
from msgspec import Raw

from workyard.contracts import limits
from workyard.contracts.documents import EMPTY_OBJECT
from workyard.contracts.items import Priority
from workyard.files.moments import DateColumn
from workyard.files.refusals import RowFault, quoted

_PRIORITIES: frozendict[str, Priority] = frozendict(
    {"high": "high", "normal": "normal", "low": "low", "3": "high", "2": "normal", "1": "low"}
)


def text_of(value: str | Raw) -> str:
    """A cell's text, a JSON string's content or a JSON number's digits."""
    if isinstance(value, str):
        return value
    source = str(value, "utf-8")
    if source.startswith('"'):
        return msgspec.json.decode(source, type=str)
    if source.startswith(("{", "[")):
        raise RowFault("not_text", f"{quoted(source)} must be text or a number.")
    return "" if source == "null" else source


def label(text: str) -> str:
    if len(text) > limits.KEY_CHARACTERS:
        detail = f"{quoted(text)} has {len(text):,} characters. Keep to {limits.KEY_CHARACTERS}."
        raise RowFault("value_too_long", detail)
    if "\0" in text:
        raise RowFault("invalid_character", f"{quoted(text)} holds a NUL character. Remove it.")
    return str(text)


def priority(text: str) -> Priority:
    word = unicodedata.normalize("NFKC", text).strip().removesuffix(".").lower()
    if word not in _PRIORITIES:
        raise RowFault(
            "invalid_priority",
            f"{quoted(text)} is not a priority. Use High, Normal or Low (or 3, 2, 1), "
            "or keep the column in the payload with --priority-column ''.",
        )
    return _PRIORITIES[word]


def instant(column: DateColumn, zone: tzinfo, text: str) -> datetime:
    moment = column.read(text)
    try:
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except OverflowError:
        detail = f"{quoted(text)} is too far off. Leave the cell empty for no date."
        raise RowFault("invalid_date", detail) from None


def document(value: str | Raw) -> Raw:
    if isinstance(value, Raw):
        return value.copy()
    if not value.strip():
        return EMPTY_OBJECT
    try:
        return msgspec.json.decode(value.encode(), type=Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        detail = (
            f"{quoted(value)} is not JSON ({error}). "
            "If the column holds ordinary text, give it another name."
        )
        raise RowFault("invalid_json", detail) from None


def without_uipath_wrapper(payload: Raw) -> Raw:
    """UiPath stores an item's fields inside `{"DynamicProperties": ...}`."""
    try:
        fields = msgspec.json.decode(payload, type=dict[str, Raw])
    except msgspec.ValidationError:
        return payload
    return fields["DynamicProperties"] if list(fields) == ["DynamicProperties"] else payload
