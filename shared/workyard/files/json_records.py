"""Objects from JSON and JSON Lines, with their values left unparsed."""

from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec import Raw

from workyard.contracts.errors import InvalidError
from workyard.files.formats import Upload
from workyard.files.grid import HEAD_ROWS
from workyard.files.json_arrays import array_elements, too_deep
from workyard.files.records import Record
from workyard.files.refusals import RowFault, quoted

_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class JsonRecords:
    def __init__(self, upload: Upload) -> None:
        self._text = upload.text
        self._documents = self._elements if upload.format == "json" else self._lines
        head = list(islice(self, HEAD_ROWS))
        is_json_lines = len(head) > 1 and not isinstance(head[0][2], RowFault)
        if upload.format == "jsonl" and upload.suffix == ".json" and not is_json_lines:
            # It could be one item, or a wrapper around a list of them.
            raise InvalidError(
                "not_an_array",
                "The file holds an object, not an array of them. Keep only the array of items, "
                "or put [ and ] around a single item.",
            )
        self.names = tuple(dict.fromkeys(name for _, names, _ in head for name in names))
        self.details = {"encoding": self._text.encoding}

    def __iter__(self) -> Iterator[Record]:
        for number, document in self._documents():
            try:
                fields = _decode_fields(document)
            except msgspec.DecodeError as error:
                detail = f"{quoted(document.strip())} is not one whole JSON object. {error}."
                yield number, (), RowFault("invalid_json", detail)
            except RecursionError:
                yield number, (), too_deep()
            else:
                yield number, tuple(fields), list(fields.values())

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self._text.reading() as text:
            yield from ((n, line) for n, line in enumerate(text, start=1) if not line.isspace())

    def _elements(self) -> Iterator[tuple[int, str]]:
        with self._text.reading() as text:
            yield from array_elements(text)
