"""Items from a CSV, xlsx, JSON or JSON Lines file, one row at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import IO, Any

import msgspec
from msgspec import Raw

from workyard.contracts.documents import check_document, merge
from workyard.contracts.errors import InvalidError, WorkyardError
from workyard.contracts.items import NewItem
from workyard.files import item_fields
from workyard.files.columns import (
    UIPATH_PAYLOAD,
    Role,
    assign_columns,
    check_stated_columns,
    known_names,
)
from workyard.files.exports import unguarded
from workyard.files.formats import Format, Upload
from workyard.files.grid import folded
from workyard.files.moments import DateColumn
from workyard.files.options import ItemOptions
from workyard.files.records import Names, Records, Values
from workyard.files.refusals import RowFault
from workyard.files.tables import Table
lazy from workyard.files.json_records import JsonRecords

type ItemRow = tuple[int, NewItem | InvalidError]

_encode = msgspec.json.Encoder(enc_hook=str).encode  # The hook is for `DateCell`.


@dataclass(frozen=True)
class Layout:
    """How a file was understood, for a preview. JSON is judged by its first objects."""

    format: Format
    details: dict[str, str]
    """Those of `encoding`, `separator`, `sheet` and `header_row` that apply."""
    recognised: dict[str, str]
    """The column for `reference`, `key`, `priority`, `deadline`, `defer` or a whole `payload`."""
    payload: list[str]
    ignored: list[str]


def read_items(file: IO[bytes], name: str, options: ItemOptions | None = None) -> ItemFile:
    """Open a seekable file, which stays the caller's to close."""
    return ItemFile(file, name, options or ItemOptions())


class ItemFile:
    """Yields each row's number with its item or its error, from the top at each iteration.

    A fault of the whole file is raised as `InvalidError`, possibly after some rows. To add all
    of a file or none of it, iterate once to check and again to send.
    """

    def __init__(self, file: IO[bytes], name: str, options: ItemOptions) -> None:
        self._file = file
        self._options = options
        self._size = file.seek(0, os.SEEK_END)
        upload = Upload(file, name, options)
        self._records = _records_of(upload, options)
        self._is_table = isinstance(self._records, Table)
        if self._records.names:
            check_stated_columns(self._records.names, options)
        self.layout = self._layout(upload.format)
        self._date_column = cache(self._new_date_column)
        self._resting_fraction: float | None = 0.0

    @property
    def fraction_read(self) -> float:
        """From 0 to 1, by the position in the file."""
        if self._resting_fraction is None:
            return self._file.tell() / self._size
        return self._resting_fraction

    def __iter__(self) -> Iterator[ItemRow]:
        self._resting_fraction = None
        builder_for = lru_cache(maxsize=256)(self._builder)  # JSON objects can differ in shape.
        for number, names, values in self._records:
            if isinstance(values, RowFault):
                yield number, values.at(number)
                continue
            try:
                yield number, builder_for(names)(values)
            except RowFault as fault:
                yield number, fault.at(number)
        self._resting_fraction = 1.0

    def _layout(self, file_format: Format) -> Layout:
        names = self._records.names
        columns = assign_columns(names, self._options)
        recognised: dict[str, str] = {role: names[p] for role, p in columns.roles.items()}
        if columns.document is not None:
            recognised["payload"] = names[columns.document]
        return Layout(
            file_format,
            self._records.details,
            recognised,
            payload=[names[position] for position in columns.payload],
            ignored=[names[position] for position in columns.ignored],
        )

    def _builder(self, names: Names) -> Callable[[Values], NewItem]:
        """Decide once, for all rows with these columns, what becomes of each value."""
        columns = assign_columns(names, self._options)
        is_guarded = columns.is_own_export and self._is_table
        is_trimmed = self._is_table and not is_guarded
        fields = [
            ("defer_until" if role == "defer" else role, p, self._reader(role, names[p]))
            for role, p in columns.roles.items()
        ]
        payload_fields = [(names[position], position) for position in columns.payload]

        def build(values: Values) -> NewItem:
            if is_guarded:
                values = [unguarded(item_fields.text_of(value)) for value in values]
            payload = Raw(_encode({name: values[p] for name, p in payload_fields}))
            if (p := columns.document) is not None:
                payload = _whole_payload(names[p], values[p], payload if payload_fields else None)
            item = NewItem(_within_limits(payload))
            for field, position, read in fields:
                try:
                    text = item_fields.text_of(values[position])
                    trimmed = text.strip() if is_trimmed else text
                    if trimmed:
                        # A `DateCell` that needs no trimming keeps its date.
                        setattr(item, field, read(text if trimmed == text else trimmed))
                except RowFault as fault:
                    raise RowFault(fault.code, fault.detail, names[position]) from None
            return item

        return build

    def _reader(self, role: Role, name: str) -> Callable[[str], Any]:
        if role in ("deadline", "defer"):
            return partial(item_fields.instant, self._date_column(name), self._options.time_zone)
        return item_fields.priority if role == "priority" else item_fields.label

    def _new_date_column(self, name: str) -> DateColumn:
        return DateColumn(name, self._options.date_order, partial(self._cells_of, name))

    def _cells_of(self, column: str) -> Iterator[tuple[int, str]]:
        # This second pass interrupts the first, which must find the file where it left it.
        resume_at = self._file.tell()
        for number, names, values in self._records:
            if column in names and not isinstance(values, RowFault):
                try:
                    yield number, item_fields.text_of(values[names.index(column)])
                except RowFault:
                    continue  # The first pass reports it.
        self._file.seek(resume_at)


def _records_of(upload: Upload, options: ItemOptions) -> Records:
    if upload.format == "ical":
        detail = "This is an iCalendar file. Items come from CSV, xlsx, JSON or JSON Lines."
        raise InvalidError("unsupported_format", detail)
    if upload.format in ("json", "jsonl"):
        return JsonRecords(upload)
    known = known_names(options)
    return Table(upload.grid(known), known)


def _whole_payload(column: str, value: str | Raw, other_columns: Raw | None) -> Raw:
    try:
        payload = item_fields.document(value)
        if folded(column) == UIPATH_PAYLOAD:
            payload = item_fields.without_uipath_wrapper(payload)
        return payload if other_columns is None else merge(payload, other_columns)
    except RowFault as fault:
        raise RowFault(fault.code, fault.detail, column) from None
    except InvalidError:
        detail = "the other columns can only be added to a JSON object. Remove them."
        raise RowFault("payload_not_an_object", detail, column) from None


def _within_limits(payload: Raw) -> Raw:
    try:
        check_document(payload, "payload")
    except WorkyardError as error:
        raise RowFault(error.code, error.detail) from None
    return payload
