"""The rows under a header, and the ones among them that are not data."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, pairwise

from workyard.contracts.errors import InvalidError
from workyard.files.grid import Grid, KnownNames, Row, filled, head_of, is_figure, letter_of
from workyard.files.records import Names, Record
from workyard.files.refusals import RowFault, listed, quoted

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totaal|totale|合計):?", re.IGNORECASE)


class Table:
    def __init__(self, grid: Grid, known: KnownNames) -> None:
        head = head_of(grid, known)
        if not head:
            raise InvalidError("empty_file", "The table is empty: it has no header and no rows.")
        (self._header_row, self._header), *sample = head
        self._grid = grid
        self._first, self.names = _column_names(self._header_row, self._header, sample)
        # Some programs end each row with a separator, but not the header.
        self._width = max(len(self._header), min((len(cells) for _, cells in sample), default=0))
        self._units_row = sample[0][0] if _starts_with_units(sample) else None
        self.details = grid.details | {"header_row": str(self._header_row)}

    def __iter__(self) -> Iterator[Record]:
        names, first, end = self.names, self._first, self._first + len(self.names)
        rows = dropwhile(lambda row: row[0] <= self._header_row, self._grid.rows())
        for (number, cells), (following, _) in pairwise(chain(rows, [(0, [])])):
            if cells == self._header:
                continue  # Files that were joined end to end repeat it.
            if number == self._units_row:
                yield number, names, _not_an_item("units", cells, "down")
            elif not following and _is_totals(cells):
                yield number, names, _not_an_item("totals", cells, "up")
            elif len(cells) == end and not first:
                yield number, names, cells
            else:
                yield number, names, self._fitted(cells, first, end)

    def _fitted(self, cells: list[str], first: int, end: int) -> list[str] | RowFault:
        strays = [position for position in filled(cells) if not first <= position < end]
        if not strays and len(cells) <= self._width:
            return cells[first:end] + [""] * (end - max(len(cells), first))
        if strays:
            problem = f"{quoted(cells[min(strays)])} is in column {letter_of(min(strays))}"
        else:
            problem = f"there is a cell in column {letter_of(len(cells) - 1)}"
        return RowFault(
            "cell_without_column",
            f"{problem}, which has no name in the header (row {self._header_row}). Put quotes "
            "around a value that holds the separator, name the column, "
            "or remove any title above the header.",
        )


def _column_names(number: int, header: list[str], sample: list[Row]) -> tuple[int, Names]:
    """The position of the table's first column, and the names from there on."""
    if all(is_figure(header[position]) for position in filled(header)):
        detail = f"{listed(header)} is data, not column names. Add a header row above it."
        raise RowFault("missing_header", detail).at(number)
    first = min(min(filled(cells)) for cells in [header, *(cells for _, cells in sample)])
    names = tuple(
        header[position].strip() or f"Column {letter_of(position)}"
        for position in range(first, max(filled(header)) + 1)
    )
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        detail = f"{count} columns are named {quoted(name)}. Give each its own name."
        raise RowFault("duplicate_column", detail).at(number)
    return first, names


def _is_totals(cells: list[str]) -> bool:
    label, *rest = (cell.strip() for cell in cells if cell.strip())
    return bool(_TOTAL.fullmatch(label) and rest and all(map(is_figure, rest)))


def _starts_with_units(sample: list[Row]) -> bool:
    """Whether the first row has only words, and only above columns of figures."""
    if len(sample) < 3:
        return False
    first, *rest = (cells for _, cells in sample)
    positions = filled(first)
    return (
        not any(map(is_figure, first))
        and all(filled(cells) - positions for cells in rest)
        and all(is_figure("".join(cells[p : p + 1])) for cells in rest for p in positions)
    )


def _not_an_item(kind: str, cells: list[str], direction: str) -> RowFault:
    return RowFault(
        f"{kind}_row",
        f"{listed(filter(str.strip, cells))} looks like a row of {kind}. "
        f"Delete it or, if it is an item, move it {direction}.",
    )
