"""Bounds on what a workbook may grow into. It is a zip of XML, and both can multiply."""

from contextlib import suppress
from copy import copy
from functools import partial
from typing import IO
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from workyard.contracts.errors import InvalidError
from workyard.contracts.limits import MIB

# Only a long text that many cells share comes near this many characters for a byte of XML.
_TEXT_PER_BYTE = 8
_ROW_CHARACTERS = 2 * MIB
_LAST_ROW = 2**20


class _PrologEnded(Exception):
    pass


def _too_large(problem: str) -> InvalidError:
    return InvalidError("workbook_too_large", f"{problem} Save the sheet as CSV.")


def check_archive(file: IO[bytes], most_bytes: int) -> None:
    with ZipFile(file) as archive:
        size = sum(part.file_size for part in archive.infolist())
        if size > most_bytes:
            limit = f"the limit for it is {most_bytes / MIB:,.0f} MiB"
            raise _too_large(f"The workbook unzips to {size / MIB:,.1f} MiB, and {limit}.")
        for part in archive.infolist():
            _check_declared_size(archive, part)
            with archive.open(part) as content:
                _refuse_entities(content)


def _check_declared_size(archive: ZipFile, part: ZipInfo) -> None:
    """Asked for a whole part, zipfile unpacks all that there is before it cuts it to size."""
    if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # Only these unpack in pieces.
        raise ValueError("no spreadsheet compresses in this way")
    longer = copy(part)
    longer.file_size += 1
    with archive.open(longer) as content:
        if sum(map(len, iter(partial(content.read, MIB), b""))) > part.file_size:
            raise ValueError("a part is larger than it says")


def _refuse_entities(content: IO[bytes]) -> None:
    def at_doctype(*_: object) -> None:
        raise ValueError("no spreadsheet writes a DOCTYPE")

    def at_element(*_: object) -> None:
        raise _PrologEnded

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = at_doctype, at_element
    with suppress(_PrologEnded, expat.ExpatError):  # Pictures are no XML.
        parser.ParseFile(content)


class TextBudget:
    """For one pass over a sheet. Empty cells and rows take no room in the file, but do here."""

    def __init__(self, most_bytes: int) -> None:
        self._left = _TEXT_PER_BYTE * most_bytes

    def spend(self, row: int, values: list[object]) -> None:
        size = len(values) + sum(len(value) for value in values if isinstance(value, str))
        self._left -= size
        if self._left < 0 or size > _ROW_CHARACTERS or row > _LAST_ROW:
            raise _too_large(f"By row {row:,} the sheet holds more than a file of its size may.")
