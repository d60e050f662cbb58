"""Which kind of file this is. Content counts for more than the name."""

import re
from pathlib import PurePath
from typing import IO, Literal

from workyard.contracts.errors import InvalidError
from workyard.files.delimited import DelimitedText
from workyard.files.grid import Grid, KnownNames
from workyard.files.options import FileOptions
from workyard.files.text import TextFile
lazy from workyard.files.workbooks import choose_sheet

type Format = Literal["csv", "xlsx", "json", "jsonl", "ical"]

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_ARRAY = re.compile(r"\[\s*[{\]]")
_OBJECT = re.compile(r'\{\s*["}]')
_NOT_A_TABLE = re.compile(r"<(?:\?xml|!doctype|html|table)|%PDF|\{\\rtf", re.IGNORECASE)
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


class Upload:
    """A user's file, and what it turned out to be."""

    def __init__(self, file: IO[bytes], name: str, options: FileOptions) -> None:
        self._file = file
        self._options = options
        self.suffix = PurePath(name).suffix.lower()
        file.seek(0)
        signature = file.read(len(_ZIP))
        if signature == _OLD_OFFICE:
            raise InvalidError(
                "unsupported_format",
                "This is an old .xls workbook, or one with a password. "
                "Save it as .xlsx without a password, or as CSV.",
            )
        self.format: Format = "xlsx"
        if signature != _ZIP:
            self.text = TextFile(file, options.encoding)
            self.format = _text_format(self.text.start().lstrip(), self.suffix)

    def grid(self, known: KnownNames) -> Grid:
        if self.format == "xlsx":
            return choose_sheet(self._file, self._options, known)
        return DelimitedText(self.text, self._options.separator)


def _text_format(start: str, suffix: str) -> Format:
    if not start:
        raise InvalidError("empty_file", "The file is empty. Save or export it again.")
    if _NOT_A_TABLE.match(start) or "\0" in start.partition("\n")[0][:8]:
        raise InvalidError(
            "unsupported_format",
            "The file holds markup or binary data rather than a table. Save it as CSV or .xlsx. "
            "If it is UTF-16 without a byte-order mark, add --encoding utf-16-le.",
        )
    if start.upper().startswith("BEGIN:VCALENDAR") or suffix == ".ics":
        return "ical"
    if _ARRAY.match(start):
        return "json"
    if _OBJECT.match(start) or suffix in _JSON_LINES_SUFFIXES:
        return "jsonl"
    return "json" if suffix == ".json" else "csv"
