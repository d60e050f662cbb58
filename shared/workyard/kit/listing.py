"""Turning a list's filters and cursor into SQL."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from asyncpg import Record

from workyard.contracts.filters import Sort, read_condition, read_sort
from workyard.contracts.models import ListQuery, Page
from workyard.kit import filtering
from workyard.kit.database import Reader
from workyard.kit.filtering import Columns

_NO_ID = 2**63 - 1


def conditions(filters: Mapping[str, Any], arguments: list[Any]) -> str:
    """Each column equals its value, unless that is None. The values join `arguments`.

    A list means any of its values. A column may bring its own operator, as in `time >=`.
    """
    parts = ["true"]
    for column, value in filters.items():
        if value is not None:
            arguments.append(value)
            parameter = f"${len(arguments)}"
            comparison = column if " " in column else f"{column} ="
            operand = f"ANY ({parameter})" if isinstance(value, list) else parameter
            parts.append(f"{comparison} {operand}")
    return " AND ".join(parts)


class Window(NamedTuple):
    """Which part of the matches is wanted. The bounds are ids, and are left out."""

    limit: int
    after: int = 0
    before: int = _NO_ID
    offset: int = 0
    order: tuple[Sort, ...] = (Sort("id"),)

    @classmethod
    def of(cls, query: ListQuery, *, newest_first: bool = False) -> Window:
        """It holds one more than a page, which tells whether there is a next one.

        In the order of ids a cursor is the last id, and in any other a position.
        """
        order = tuple(read_sort(query.sort)) or (Sort("id", newest_first),)
        window = cls(query.limit + 1, order=order)
        if query.cursor is None:
            return window._replace(offset=query.offset)
        cursor = int(query.cursor)
        if not window.is_by_id:
            return window._replace(offset=cursor)
        if order[0].descending:
            return window._replace(before=cursor)
        return window._replace(after=cursor)

    @property
    def is_by_id(self) -> bool:
        return self.order[0].field == "id"

    def cursor_after(self, shown: int, last_id: int) -> str:
        return str(last_id if self.is_by_id else self.offset + shown)

    def evident_total(self, found: int) -> int | None:
        """The number of matches, if the window reached from their start to their end."""
        from_start = (self.after, self.before) == (0, _NO_ID)
        to_end = found < self.limit and (found or not self.offset)
        return self.offset + found if from_start and to_end else None


class Found(NamedTuple):
    rows: list[Record]
    has_more: bool
    window: Window
    total: int | None

    def first(self, count: int) -> Found:
        """For a page that must end early."""
        has_more = self.has_more or count < len(self.rows)
        return self._replace(rows=self.rows[:count], has_more=has_more)

    def page[T](self, items: Iterable[T]) -> Page[T]:
        cursor = None
        if self.has_more:
            cursor = self.window.cursor_after(len(self.rows), self.rows[-1]["id"])
        return Page(items=list(items), next=cursor, total=self.total)


async def find(
    db: Reader,
    select: str,
    filters: Mapping[str, Any],
    query: ListQuery,
    known: Columns,
    *,
    newest_first: bool = False,
) -> Found:
    """`filters` are the owner's, and `known` is all that the caller may filter and sort by."""
    window = Window.of(query, newest_first=newest_first)
    arguments: list[Any] = []
    asked_for = filtering.where(read_condition(query.where), known, arguments)
    matches = f"{select} WHERE {conditions(filters, arguments)} AND {asked_for}"
    used = len(arguments)
    rows = await db.fetch(
        f"{matches} AND id > ${used + 1} AND id < ${used + 2} "
        f"ORDER BY {filtering.order_by(window.order, known)} LIMIT ${used + 3} OFFSET ${used + 4}",
        *(*arguments, window.after, window.before, window.limit, window.offset),
    )
    total = None
    if query.total and (total := window.evident_total(len(rows))) is None:
        total = await db.fetchval(f"SELECT count(*) FROM ({matches}) AS matches", *arguments)
    return Found(rows, False, window, total).first(query.limit)
