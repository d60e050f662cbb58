"""A binary file as a stream of text."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, override

lazy import charset_normalizer

from workyard.contracts.errors import InvalidError
from workyard.files.refusals import quoted

_SAMPLE_BYTES = 64 * 1024
# Likeliest first. Left to rank all code pages, the library takes Windows-1252 for Baltic.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Nearly any bytes are valid Windows-1252, so it must also look like text. Unicode need not.
_MOST_CP1252_CHAOS = 0.3
_NAME_THE_ENCODING = "Save it as UTF-8, or give --encoding, such as cp1252, cp1251 or cp932."


class _BorrowingReader(io.TextIOWrapper):
    @override
    def close(self) -> None:
        """The file is the caller's, and is read more than once."""


class TextFile:
    def __init__(self, file: IO[bytes], encoding: str | None) -> None:
        self._file = file
        self.encoding = encoding or _encoding_of(file)

    @contextmanager
    def reading(self) -> Iterator[IO[str]]:
        """The text from its start, without a byte-order mark and with its own line ends."""
        self._file.seek(0)
        try:
            text = _BorrowingReader(self._file, self.encoding, newline="")
        except LookupError, ValueError:
            detail = f"--encoding {quoted(self.encoding)} is unknown. Try utf-8 or cp1252."
            raise InvalidError("unknown_encoding", detail) from None
        try:
            if text.read(1) != "\N{ZERO WIDTH NO-BREAK SPACE}":
                text.seek(0)
            yield text
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            detail = f"The file is not {self.encoding} near {near!r}. {_NAME_THE_ENCODING}"
            raise InvalidError("wrong_encoding", detail) from None

    def start(self) -> str:
        with self.reading() as text:
            return text.read(_SAMPLE_BYTES)


def _encoding_of(file: IO[bytes]) -> str:
    file.seek(0)
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    if len(sample) == _SAMPLE_BYTES:
        while not sample[-1:].isascii():
            sample = sample[:-2]  # Not half a character, and for UTF-16 not half a pair.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > _MOST_CP1252_CHAOS):
        detail = (
            f"The file is not UTF-8 or UTF-16, and its code page is unclear. {_NAME_THE_ENCODING}"
        )
        raise InvalidError("wrong_encoding", detail)
    return match.encoding.replace("_", "-")
