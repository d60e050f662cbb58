"""A calendar's dates from a list, a table or an iCalendar file."""

from datetime import date, datetime, time, tzinfo
from itertools import dropwhile, islice
from typing import IO

from workyard.contracts.errors import InvalidError
from workyard.files.formats import Upload
from workyard.files.grid import (
    Grid,
    Row,
    filled,
    folded,
    head_of,
    letter_of,
    position_of,
    unknown_column,
)
from workyard.files.moments import DateColumn, looks_like_date
from workyard.files.options import DateOptions
from workyard.files.refusals import RowFault, listed
lazy from workyard.files.ical import event_days

_UIPATH_COLUMN = "ExcludedDate"
_MOST_ROWS = 100_000


def read_dates(file: IO[bytes], name: str, options: DateOptions | None = None) -> set[date]:
    """Read a seekable file. Its first fault is raised as `InvalidError`."""
    options = options or DateOptions()
    upload = Upload(file, name, options)
    if upload.format in ("json", "jsonl"):
        detail = "This is JSON. A calendar's dates come from CSV, xlsx or iCalendar."
        raise InvalidError("unsupported_format", detail)
    if upload.format == "ical":
        with upload.text.reading() as text:
            days = event_days(text.read(), options)
    else:
        known = {"date", folded(_UIPATH_COLUMN), folded(options.date_column or _UIPATH_COLUMN)}
        days = _table_days(*_header_and_rows(upload.grid(known), known), options)
    if not days:
        # Otherwise an upload that replaces the dates would empty the calendar.
        raise InvalidError("no_dates", "The file holds no dates. List one a row, like 2027-12-25.")
    return days


def _header_and_rows(grid: Grid, known: set[str]) -> tuple[list[str], list[Row]]:
    head = head_of(grid, known)
    if not head:
        return [], []
    rows = list(islice(dropwhile(lambda row: row[0] < head[0][0], grid.rows()), _MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        detail = f"The file has more than {_MOST_ROWS:,} rows, which is the limit for a calendar."
        raise InvalidError("too_many_dates", detail)
    rows = [(number, _rejoined(cells)) for number, cells in rows]
    number, header = rows[0]
    if len(rows) == 1 and all(map(looks_like_date, header)):
        return [], [(number, [cell]) for cell in header]  # A list on one line.
    if any(map(looks_like_date, header)):
        return [], rows
    data = [row for row in rows if row[1] != header]
    if len(filled(header)) == 1:  # A title, perhaps, with more such lines below.
        data = list(dropwhile(_is_caption, data))
    return [name.strip() for name in header], data


def _rejoined(cells: list[str]) -> list[str]:
    """A list has no quotes around `December 25, 2027`, so its comma looks like a separator."""
    line = ", ".join(cells)
    is_split = looks_like_date(line) and not any(map(looks_like_date, cells))
    return [line] if is_split else cells


def _is_caption(row: Row) -> bool:
    return len(filled(row[1])) == 1 and not any(map(str.isdigit, "".join(row[1])))


def _table_days(header: list[str], rows: list[Row], options: DateOptions) -> set[date]:
    if not rows:
        return set()
    width = max(len(header), *(len(cells) for _, cells in rows))
    names = [_cell(header, position) or letter_of(position) for position in range(width)]
    position = _date_position(names, rows, options.date_column)
    cells = [(number, _cell(cells, position)) for number, cells in rows]
    column = DateColumn(names[position], options.date_order, lambda: cells)
    days = set()
    for number, cell in cells:
        try:
            days.add(_day_of(column.read(cell), options.time_zone))
        except RowFault as fault:
            raise fault.at(number) from None
    return days


def _cell(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _date_position(names: list[str], rows: list[Row], wanted: str | None) -> int:
    if (position := position_of(wanted or _UIPATH_COLUMN, names)) is not None:
        return position
    if wanted:
        raise unknown_column(wanted, names, "--date-column")
    dated = {p for _, cells in rows for p, cell in enumerate(cells) if looks_like_date(cell)}
    if len(dated) > 1:
        raise InvalidError(
            "ambiguous_column",
            f"The columns {listed(names[p] for p in sorted(dated))} all hold dates. Choose one "
            "with --date-column. For a period, list each of its days.",
        )
    # With no date anywhere, the likeliest column gives the most useful refusal.
    return dated.pop() if dated else position_of("date", names) or min(filled(rows[0][1]))


def _day_of(moment: datetime, zone: tzinfo) -> date:
    # Programs write a plain date as midnight UTC, which west of Greenwich is the day before.
    if moment.tzinfo is None or moment.time() == time() or moment.year in (1, 9999):
        return moment.date()
    return moment.astimezone(zone).date()
