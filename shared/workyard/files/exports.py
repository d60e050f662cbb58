"""Items as CSV or JSON Lines, in a form that can be imported again."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import batched
from typing import Any

from msgspec import Struct, structs

from workyard.contracts.documents import encode

type Exportable = Struct | Mapping[str, Any]
"""An `Item`, or a dict with its fields."""

# `claim` is left out: whoever has that token can report the item's result.
COLUMNS = (
    *("id", "queue", "folder", "status", "reference", "key", "priority", "deadline"),
    *("defer_until", "payload", "output", "error", "progress", "created_at", "started_at"),
    *("ended_at", "worker", "job_id", "retry_of", "retry_number", "review_status", "reviewer"),
)

_ITEMS_PER_CHUNK = 100
_GUARD = "'"
# The guard itself is guarded too, so that taking one off always gives the original back.
_NEEDS_GUARD = ("=", "+", "-", "@", "\t", "\r", _GUARD)


def export_csv(items: Iterable[Exportable], *, header: bool = True) -> Iterator[bytes]:
    """Chunks of a CSV file. Pass `header=False` for each page of items after the first."""
    if header:
        yield codecs.BOM_UTF8 + _csv_lines([COLUMNS])  # Excel needs the mark to assume UTF-8.
    for chunk in batched(map(_fields, items), _ITEMS_PER_CHUNK, strict=False):
        yield _csv_lines([_guarded(_cell(*field)) for field in row.items()] for row in chunk)


def export_json_lines(items: Iterable[Exportable]) -> Iterator[bytes]:
    """Chunks of a JSON Lines file."""
    for chunk in batched(map(_fields, items), _ITEMS_PER_CHUNK, strict=False):
        yield b"".join(_on_one_line(fields) + b"\n" for fields in chunk)


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith(_GUARD) and cell.startswith(_NEEDS_GUARD, 1) else cell


def _guarded(cell: str) -> str:
    return _GUARD + cell if cell.startswith(_NEEDS_GUARD) else cell


def _fields(item: Exportable) -> dict[str, Any]:
    fields = structs.asdict(item) if isinstance(item, Struct) else item
    return {column: fields.get(column) for column in COLUMNS}


def _on_one_line(value: Any) -> bytes:
    # A payload keeps its sender's spacing. In JSON a line break can only be spacing.
    return encode(value).translate(None, b"\r\n")


def _cell(column: str, value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str) and column not in ("payload", "output"):
        return value
    text = _on_one_line(value).decode().strip()
    return "" if text == "null" and column != "payload" else text


def _csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    # All in quotes: a spreadsheet that splits at semicolons would start a new cell at `;=`.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
