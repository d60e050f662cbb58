"""CSV and its kin with semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from workyard.contracts import limits
from workyard.contracts.errors import InvalidError
from workyard.files.grid import HEAD_ROWS, Row
from workyard.files.refusals import RowFault, quoted
from workyard.files.text import TextFile

# Commas also occur in amounts and sentences, so they lose a tie.
_SEPARATORS = "\t;|,"
_SEPARATOR_NAMES = frozendict({"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";"})
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*")  # Left over when a table is copied from Markdown.

# The default of 128 KiB would refuse payloads that are within their limit.
csv.field_size_limit(max(csv.field_size_limit(), limits.MESSAGE_BYTES))


class DelimitedText:
    def __init__(self, text: TextFile, separator: str | None) -> None:
        self._text = text
        sample = text.start()
        hint = _EXCEL_HINT.match(sample)
        self._hint_length = hint.end() if hint else 0
        sample = sample[self._hint_length :]
        if separator:
            self._separator = _checked(separator)
        else:
            self._separator = hint[1] if hint else _likeliest_separator(sample)
        self._padded = _pads_separators(sample, self._separator)
        self.details = {"encoding": text.encoding, "separator": self._separator}

    def rows(self) -> Iterator[Row]:
        number = 0
        with self._text.reading() as text:
            text.read(self._hint_length)  # Excel neither shows nor counts this line.
            reader = csv.reader(
                text, delimiter=self._separator, skipinitialspace=self._padded, strict=True
            )
            try:
                for number, cells in enumerate(reader, start=1):
                    line = "".join(cells).strip()
                    if line and not (len(cells) == 1 and _CODE_FENCE.fullmatch(line)):
                        yield number, cells
            except csv.Error as error:
                # Where the next row starts is now unknown, so skipping this one is not safe.
                detail = (
                    f"a quoted cell does not end properly ({error}). Close the quote, "
                    'and write a quote inside a cell twice ("").'
                )
                raise RowFault("broken_quotes", detail).at(number + 1) from None


def _checked(separator: str) -> str:
    character = _SEPARATOR_NAMES.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n':
        detail = f"--separator cannot be {quoted(separator)}. Give one character, or 'tab'."
        raise InvalidError("invalid_separator", detail)
    return character


def _split(sample: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    return list(islice(filter(None, rows), HEAD_ROWS))


def _likeliest_separator(sample: str) -> str:
    # csv.Sniffer is misled by titles and decimal commas, and splits a lone column at letters.
    def fit(separator: str) -> tuple[int, int, int]:
        rows = _split(sample, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if widths.total() < min(len(rows), 2) and len(rows[0]) == 1:
            return 0, 0, 0
        width, agreeing = max(widths.most_common(1), default=(0, 0))
        return widths.total(), agreeing, width

    best = max(_SEPARATORS, key=fit)
    return best if any(fit(best)) else ","


def _pads_separators(sample: str, separator: str) -> bool:
    """Whether the file is written `a, b, c` throughout. Otherwise a space belongs to its cell."""
    rows = [row for row in _split(sample, separator) if len(row) > 1]
    return bool(rows) and all(row[1][:1] in (" ", "") for row in rows) and any(r[1] for r in rows)
