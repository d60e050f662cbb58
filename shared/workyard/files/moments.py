"""Dates and times as people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from typing import Self

from workyard.contracts.errors import InvalidError
from workyard.files.options import DateOrder
from workyard.files.refusals import RowFault, quoted

# The `calendar` module's names follow the host's locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_MONTH_NUMBERS = frozendict(
    {name[:length].lower(): n for n, name in enumerate(MONTHS, start=1) for length in (3, 4, 9)}
)
_LONGEST_DATE = 80
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?")
_WEEKDAY = rf"(?:(?:{'|'.join(day[:3].lower() for day in WEEKDAYS)})[a-z]*\.?,? +)?"
_GAP = r"[-/., ]+"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:t|,? +(?:at +)?)(?P<hour>\d\d?)(?=:| ?[ap])"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?P<utc>z|utc|gmt))?(?: ?(?P<offset>[+-]\d\d(?::?\d\d)?))?)?"
)
_SPELLINGS = tuple(
    re.compile(_WEEKDAY + spelling + _CLOCK)
    for spelling in (
        rf"(?P<first>\d\d?){_GAP}(?P<next>\d\d?){_GAP}{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?|[a-z]+){_GAP}{_DAY}\.?",
        rf"{_DAY}(?: of)?[-/. ]*(?P<month>[a-z]{{3,}})[-/., ]*{_YEAR}",
        rf"(?P<month>[a-z]{{3,}}){_GAP}{_DAY}{_GAP}{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    )
)


class DateCell(str):
    """The text of a sheet's cell that holds a real date, which needs no guess at its order."""

    iso: str

    def __new__(cls, shown: str, iso: str) -> Self:
        cell = super().__new__(cls, shown)
        cell.iso = iso
        return cell


class DateColumn:
    """Reads one column's dates. The whole column is looked at only if a value needs that."""

    def __init__(
        self, name: str, order: DateOrder | None, cells: Callable[[], Iterable[tuple[int, str]]]
    ) -> None:
        self._name = name
        self._stated_order = order
        self._cells = cells

    def read(self, cell: str) -> datetime:
        """The time as written: it has a zone only if the cell gives an offset."""
        text = cell.iso if isinstance(cell, DateCell) else cell.strip()
        try:
            if _ISO.fullmatch(text):
                return datetime.fromisoformat(text)
            if parts := _parts(text):
                return datetime.fromisoformat(f"{self._iso_day(parts)}T{_iso_clock(parts)}")
            problem = "is not a date"
        except ValueError as error:
            problem = f"is not a date ({error})"
        if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):
            advice = "It may be a spreadsheet's day number: format the column as dates."
        else:
            advice = "Write it like 2027-04-13 or 2027-04-13 17:30."
        raise RowFault("invalid_date", f"{quoted(cell)} {problem}. {advice}", self._name)

    def _iso_day(self, parts: dict[str, str]) -> str:
        if "first" not in parts:
            day, month = parts["day"], str(_MONTH_NUMBERS.get(parts["month"], parts["month"]))
        elif (self._stated_order or self._evident_order) == "dmy":
            day, month = parts["first"], parts["next"]
        else:
            month, day = parts["first"], parts["next"]
        year = parts["year"] if len(parts["year"]) == 4 else f"20{parts['year']}"
        return f"{year}-{month:0>2}-{day:0>2}"

    @cached_property
    def _evident_order(self) -> DateOrder:
        evidence: dict[DateOrder, tuple[int, str]] = {}
        unclear = None
        for row, cell in self._cells():
            parts = None if isinstance(cell, DateCell) else _parts(cell)
            if not parts or "first" not in parts:
                continue
            first, second = int(parts["first"]), int(parts["next"])
            if len(parts["year"]) == 2:
                raise self._ambiguous(row, cell, "has a short year, so its order is unclear")
            if first > 12 >= second:
                evidence.setdefault("dmy", (row, cell))
            elif second > 12 >= first:
                evidence.setdefault("mdy", (row, cell))
            elif first != second and first <= 12:
                unclear = unclear or (row, cell)
        if len(evidence) > 1:
            row, cell = evidence["mdy"]
            problem = f"has the day first, but {quoted(cell)} in row {row} has the month first"
            raise self._ambiguous(*evidence["dmy"], problem)
        if unclear and not evidence:
            raise self._ambiguous(*unclear, "could have the day or the month first")
        return next(iter(evidence), "dmy")

    def _ambiguous(self, row: int, cell: str, problem: str) -> InvalidError:
        detail = (
            f"{quoted(cell)} {problem}. Give --date-order dmy or --date-order mdy, "
            "or write the dates like 2027-04-13."
        )
        return RowFault("ambiguous_date", detail).at(row, self._name)


def looks_like_date(cell: str) -> bool:
    """Also true of a day that does not exist, so that a slip is reported rather than skipped."""
    return isinstance(cell, DateCell) or _parts(cell) is not None


def _parts(text: str) -> dict[str, str] | None:
    if len(text) > _LONGEST_DATE:
        return None
    plain = unicodedata.normalize("NFKC", text).strip().lower().replace("\N{EN DASH}", "-")
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(plain):
            parts = match.groupdict("")
            if not parts.get("month", "").isalpha() or parts["month"] in _MONTH_NUMBERS:
                return parts
    return None


def _iso_clock(parts: dict[str, str]) -> str:
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    offset = parts["offset"] or ("Z" if parts["utc"] else "")
    return f"{hour:02}:{parts['minute']:0>2}:{parts['second']:0>2}{offset}"
