"""What a user can say about a file that the file does not say itself."""

from dataclasses import dataclass
from datetime import UTC, date, tzinfo
from typing import Literal, override

from workyard.contracts.limits import MIB

type DateOrder = Literal["dmy", "mdy"]

_SMALL_WORKBOOK = 2 * MIB


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    sheet: str | None = None
    date_order: DateOrder | None = None
    time_zone: tzinfo = UTC
    """The zone of times that have no offset, and in which a calendar's days begin."""
    encoding: str | None = None
    separator: str | None = None

    def most_unzipped_bytes(self, file_bytes: int) -> int:
        """For a workbook. Real ones unzip to 5 to 30 times their size."""
        return max(100 * file_bytes, _SMALL_WORKBOOK)


@dataclass(frozen=True, kw_only=True)
class ItemOptions(FileOptions):
    """A column left at None is found by its usual names. An empty name turns that off."""

    reference_column: str | None = None
    key_column: str | None = None
    priority_column: str | None = None
    deadline_column: str | None = None
    defer_column: str | None = None


@dataclass(frozen=True, kw_only=True)
class DateOptions(FileOptions):
    date_column: str | None = None
    horizon: date | None = None
    """The last day on which an iCalendar event repeats; see `ical.default_horizon`."""

    @override
    def most_unzipped_bytes(self, file_bytes: int) -> int:
        """A server reads these, and a byte of XML can take a hundred in memory."""
        return _SMALL_WORKBOOK
