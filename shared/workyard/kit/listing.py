"""Turning a list's filters and cursor into SQL."""

from collections.abc import Mapping
from typing import Any

from asyncpg import Record

from workyard.contracts.models import ListQuery
from workyard.kit.database import Reader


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


def cut(rows: list[Record], query: ListQuery) -> tuple[list[Record], str | None]:
    """Given one row more than a page holds, return the page and the next page's cursor."""
    more = len(rows) > query.limit
    return rows[: query.limit], str(rows[query.limit - 1]["id"]) if more else None


async def page(
    db: Reader,
    select: str,
    filters: Mapping[str, Any],
    query: ListQuery,
    *,
    newest_first: bool = False,
) -> tuple[list[Record], str | None]:
    start, beyond, order = (2**63 - 1, "<", "DESC") if newest_first else (0, ">", "ASC")
    arguments: list[Any] = [int(query.cursor or start), query.limit + 1]
    where = conditions(filters, arguments)
    statement = f"{select} WHERE {where} AND id {beyond} $1 ORDER BY id {order} LIMIT $2"
    return cut(await db.fetch(statement, *arguments), query)
