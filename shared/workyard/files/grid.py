"""Rows of text cells, as CSV files and sheets both give them, and the header among them."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import Protocol

from workyard.contracts.errors import InvalidError, did_you_mean
from workyard.contracts.values import name_key
from workyard.files.refusals import listed, quoted

type Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""
type KnownNames = Container[str]
"""The folded names of the columns that a reader looks for."""

HEAD_ROWS = 50

_FIGURE = re.compile(r"\W*\d[\d\WTZ]*")


class Grid(Protocol):
    details: dict[str, str]
    """What was decided in order to read it: the sheet, or the encoding and separator."""

    def rows(self) -> Iterator[Row]:
        """The rows that are not blank, from the top at each call."""
        ...


def folded(name: str) -> str:
    """The form in which column names are compared: `Defer until` equals `defer_until`."""
    return "".join(filter(str.isalnum, name_key(name))) or name


def position_of(wanted: str, names: Sequence[str]) -> int | None:
    if wanted in names:
        return names.index(wanted)
    return next((i for i, name in enumerate(names) if folded(name) == folded(wanted)), None)


def unknown_column(wanted: str, names: Sequence[str], option: str) -> InvalidError:
    return InvalidError(
        "unknown_column",
        f"{option} names {quoted(wanted)}, but the file's columns are {listed(names)}."
        f"{did_you_mean(wanted, names)}",
    )


def letter_of(position: int) -> str:
    before, last = divmod(position, 26)
    return (letter_of(before - 1) if before else "") + chr(ord("A") + last)


def filled(cells: list[str]) -> set[int]:
    return {position for position, cell in enumerate(cells) if cell.strip()}


def is_figure(cell: str) -> bool:
    """Whether this is a number, an amount or a date in digits."""
    return _FIGURE.fullmatch(cell) is not None


def has_known_name(cells: list[str], known: KnownNames) -> bool:
    return any(folded(cell[:200]) in known for cell in cells)


def head_of(grid: Grid, known: KnownNames) -> list[Row]:
    """The header and the first rows below it, without any title or export details above."""
    head = list(islice(grid.rows(), HEAD_ROWS))
    header = 0
    for candidate in range(1, len(head)):
        after_gap = head[candidate][0] > head[candidate - 1][0] + 1
        below = [cells for _, cells in head[candidate + 1 :]]
        if _is_better_header(head[candidate][1], head[header][1], below, after_gap, known):
            header = candidate
    return head[header:]


def _is_better_header(
    cells: list[str], current: list[str], below: list[list[str]], after_gap: bool, known: KnownNames
) -> bool:
    # Taking a row of data for the header would drop rows silently, so one sign is never enough.
    named = filled(current)
    extra_width = len(filled(cells)) - len(named)
    if extra_width < 0:
        return False
    is_known = has_known_name(cells, known)
    only_words = not any(map(is_figure, cells))
    above_figures = only_words and any(is_figure(cell) for row in below[:1] for cell in row)
    if extra_width == 0:
        is_label = not has_known_name(current, known) or any(map(is_figure, current))
        leads_with_name = only_words and has_known_name(cells[:1], known)
        return after_gap and is_label and (leads_with_name or (is_known and above_figures))
    if 2 * sum(filled(row) <= named for row in below) > len(below):
        return False
    return is_known + after_gap + only_words + above_figures >= 2
