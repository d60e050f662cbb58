"""What the item reader takes from any format: numbered rows of named values."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from msgspec import Raw

from workyard.files.refusals import RowFault

type Names = tuple[str, ...]
type Values = Sequence[str] | Sequence[Raw]
"""A table's cells are text. An object's fields are JSON."""
type Record = tuple[int, Names, Values | RowFault]


class Records(Protocol):
    names: Names
    """The header, or the fields of the first objects."""
    details: dict[str, str]

    def __iter__(self) -> Iterator[Record]: ...
