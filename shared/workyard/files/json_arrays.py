"""The source text of each element of a JSON array that is too long to hold in memory.

Streaming parsers give values instead, which respells numbers and alters broken escapes.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import IO

from workyard.contracts import limits
from workyard.contracts.errors import InvalidError
from workyard.files.refusals import RowFault, quoted

_CHUNK_CHARACTERS = 64 * 1024
_NOT_SPACE = re.compile(r"\S")
_scan = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).raw_decode


def array_elements(text: IO[str]) -> Iterator[tuple[int, str]]:
    window = _Window(text)
    if window.peek() != "[":
        detail = f"The file must hold an array of objects, but it starts with {window.ahead()}."
        raise InvalidError("not_an_array", detail)
    window.position += 1
    for number in count(1):
        if window.peek() == "]":
            break
        try:
            yield number, window.take_value()
            if window.peek() not in (",", "]"):
                raise RowFault("invalid_json", f"a comma or ] must follow, not {window.ahead()}.")
        except RowFault as fault:
            raise fault.at(number) from None
        window.position += window.peek() == ","
    window.position += 1
    if window.peek():
        detail = f"The array is followed by {window.ahead()}. Keep to one array in a file."
        raise InvalidError("invalid_json", detail)


def too_deep() -> RowFault:
    detail = f"the object is nested more than {limits.DOCUMENT_DEPTH} deep, which is the limit."
    return RowFault("payload_too_deep", detail)


class _Window:
    """The part of a text that has been read and not yet taken."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self.position = 0

    def peek(self) -> str:
        """Move to the next character that is not a space. Empty at the end of the text."""
        while not (found := _NOT_SPACE.search(self._buffer, self.position)):
            self.position = len(self._buffer)
            if not self._grow():
                return ""
        self.position = found.start()
        return found[0]

    def ahead(self) -> str:
        return quoted(self._buffer[self.position :]) if self.peek() else "the end of the file"

    def take_value(self) -> str:
        while True:
            try:
                _, end = _scan(self._buffer, self.position)
            except RecursionError:
                raise too_deep() from None
            except json.JSONDecodeError as error:
                # The value may merely go on past the window.
                fault_offset = error.pos - self.position
                if len(self._buffer) - self.position > limits.MESSAGE_BYTES or not self._grow():
                    self.position += fault_offset
                    detail = f"the JSON is broken or too long at {self.ahead()} ({error.msg})."
                    raise RowFault("invalid_json", detail) from None
            else:
                start, self.position = self.position, end
                return self._buffer[start:end]

    def _grow(self) -> bool:
        kept = self._buffer[self.position :]
        more = self._text.read(max(len(kept), _CHUNK_CHARACTERS))
        self._buffer, self.position = kept + more, 0
        return bool(more)
