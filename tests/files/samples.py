"""Files in memory, and what the item reader makes of them."""

import io

import pytest
from openpyxl import Workbook

from workyard.contracts.documents import to_python
from workyard.contracts.errors import InvalidError
from workyard.files.items import read_items
from workyard.files.options import ItemOptions


def as_file(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def workbook(**sheets):
    """A cell given as a pair is a value and its number format."""
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(rows, start=1):
            for column, cell in enumerate(row, start=1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(number, column, value)
                written.number_format = number_format or written.number_format
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def opened(content, name="items.csv", **options):
    return read_items(as_file(content), name, ItemOptions(**options))


def items(content, name="items.csv", **options):
    found = [item for _, item in opened(content, name, **options)]
    assert not [item for item in found if isinstance(item, InvalidError)]
    return found


def payloads(content, name="items.csv", **options):
    return [to_python(item.payload) for item in items(content, name, **options)]


def outcomes(content, name="items.csv", **options):
    """Each row's error code, or None for an item."""
    return {row: getattr(item, "code", None) for row, item in opened(content, name, **options)}


def refusal(content, name="items.csv", **options):
    with pytest.raises(InvalidError) as raised:
        list(opened(content, name, **options))
    return raised.value
