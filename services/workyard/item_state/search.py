"""Turning a filter into the ids of the items that match it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from workyard.contracts.filters import (
    AllOf,
    Comparison,
    Condition,
    fields_of,
    listed_values,
    requirements,
)
from workyard.contracts.item_admin import ItemFilter
from workyard.contracts.items import ErrorType, Priority, ReviewStatus, Status
from workyard.kit import filtering, listing
from workyard.kit.database import Reader
from workyard.kit.filtering import Column, by_name, columns
from workyard.kit.listing import Window

_LAST_CHARACTER = "\U0010ffff"
_EVERYTHING = AllOf()
_FEW = 1000
# Most payloads are ruled out without parsing them: with no escapes, a value stands as it is.
_HAS_FIELD = """ AND CASE WHEN strpos(payload, {value}) > 0 OR strpos(payload, '\\') > 0
                          THEN json_field(payload::json, {path}) = {value} END"""

_OF_QUEUE = columns(
    queue_id=int, queue=by_name("(SELECT name_key FROM queue AS named WHERE named.id = queue_id)")
)
_OF_ITEM = columns(
    id=int, key=str, reference=str, created_at=datetime, retry_of=int, retry_number=int
)
_SEARCHABLE = columns(
    **_OF_QUEUE,
    **_OF_ITEM,
    first_id=int,
    status=Status,
    priority=Priority,
    defer_until=datetime,
    deadline=datetime,
    started_at=datetime,
    ended_at=datetime,
    progress=str,
    worker=str,
    job_id=int,
    error_type=ErrorType,
    error_reason=Column("json_field(error, '{reason}')"),
    review_status=ReviewStatus,
    reviewer=str,
    payload=Column("payload"),
    output=Column("output::text"),
)
_INDEXED = ("status", "id", "first_id", "key", "reference")


class Search:
    """Whatever in `where` an index can answer is taken out of it, to decide where to start."""

    def __init__(
        self, queue_ids: Sequence[int], wanted: ItemFilter, where: Condition = _EVERYTHING
    ) -> None:
        filtering.where(where, _SEARCHABLE, [])  # From here on, fields and values are valid.
        self._queue_ids, self._wanted = queue_ids, wanted
        given = {"key": wanted.key, "reference": wanted.reference}
        self._among: dict[str, list[Any]] = {n: [v] for n, v in given.items() if v is not None}
        if wanted.status:
            self._among["status"] = wanted.status
        prefixes = {"key": wanted.key_prefix, "reference": wanted.reference_prefix}
        self._prefixes = {field: prefix for field, prefix in prefixes.items() if prefix}
        self._rest = [part for part in requirements(where) if not self._take(part)]

    def _take(self, part: Condition) -> bool:
        match part:
            case Comparison("key" | "reference" as name, "starts_with", str(prefix)) if prefix:
                return self._prefixes.setdefault(name, prefix) == prefix
        for field in _INDEXED:
            if values := listed_values(part, field):
                return self._among.setdefault(field, values) == values
        return False

    async def _settle_rare_prefix(self, db: Reader) -> None:
        """Walking by id soon meets a common prefix, but reads the whole queue for a rare one."""
        prefix = self._prefixes.get("reference")
        if not prefix or self._among.keys() - {"status"}:
            return
        rows = await db.fetch(
            """
            SELECT id FROM unnest($1::bigint[]) AS queue (queue_id), LATERAL (
                SELECT id FROM item
                WHERE queue_id = queue.queue_id AND reference >= $2 AND reference < $3
                ORDER BY reference LIMIT $4) AS matches
            LIMIT $4
            """,
            *(self._queue_ids, prefix, prefix + _LAST_CHARACTER, _FEW),
        )
        if len(rows) < _FEW:
            self._among["id"] = [row["id"] for row in rows] or [0]

    async def find(self, db: Reader, window: Window) -> list[tuple[int, int]]:
        """Return (queue id, item id) pairs, in the window's order."""
        await self._settle_rare_prefix(db)
        arguments: list[Any] = [window.after, window.before, window.limit, window.offset]
        order = filtering.order_by(window.order, _SEARCHABLE)
        # With a key, the few matches are found first. Walking by id would read the whole queue.
        several_references = len(self._among.get("reference", ())) > 1
        is_narrow = "key" in self._among or "key" in self._prefixes or several_references
        by_id = "id + 0" if is_narrow else "id"
        end = f"AND {by_id} > $1 AND {by_id} < $2"
        if window.is_by_id:
            end += f" ORDER BY {order.replace('id', by_id)} LIMIT $3::bigint + $4::bigint"
        matches = self._matches(arguments, end)
        if not window.is_by_id:
            is_own = {sort.field for sort in window.order} <= _OF_ITEM.keys()
            matches = f"""
                SELECT whole.* FROM ({matches}) AS found, LATERAL (
                    SELECT * FROM {"item" if is_own else "item_view"}
                    WHERE queue_id = found.queue_id AND id = found.id LIMIT 1) AS whole
                """
        rows = await db.fetch(
            f"SELECT queue_id, id FROM ({matches}) AS matches ORDER BY {order} LIMIT $3 OFFSET $4",
            *arguments,
        )
        return [(row[0], row[1]) for row in rows]

    async def count(self, db: Reader) -> int:
        arguments: list[Any] = []
        matches = self._matches(arguments, "OFFSET 0")
        total: int = await db.fetchval(f"SELECT count(*) FROM ({matches}) AS matches", *arguments)
        return total

    def _starting_points(self) -> list[tuple[str, str]]:
        """Each table to walk by id, with its condition. Together they hold every match once.

        Statuses are written into the SQL, since a parameter could not use a partial index.
        """
        wanted = self._wanted
        if self._among.keys() - {"status"} or "key" in self._prefixes:
            return []
        if wanted.reviewer is not None:
            return [("outcome", "true")]
        if wanted.job_id is not None:
            return [("running", "true"), ("outcome", "true")]
        statuses = list(dict.fromkeys(self._among.get("status", ())))
        is_reviewed = wanted.review_status and "none" not in wanted.review_status
        if not statuses and (wanted.error_type or is_reviewed):
            statuses = ["failed", "abandoned", "retried", "deleted"]
        unfinished = {"new": ("waiting", "true"), "in_progress": ("running", "true")}
        return [unfinished.get(status, ("outcome", f"status = '{status}'")) for status in statuses]

    def _item_filters(self) -> dict[str, Any]:
        wanted = self._wanted
        filters: dict[str, Any] = {
            "created_at >=": wanted.created_since,
            "created_at <": wanted.created_until,
        }
        for field in ("id", "key", "reference"):
            if values := self._among.get(field):
                filters[field] = values if len(values) > 1 else values[0]
        for field, prefix in self._prefixes.items():
            filters |= {f"{field} >=": prefix, f"{field} <": prefix + _LAST_CHARACTER}
        return filters

    def _matches(self, arguments: list[Any], end_of_walk: str) -> str:
        """A query for the `queue_id` and `id` of each match. Its values join `arguments`."""
        wanted, starts = self._wanted, self._starting_points()
        by_status = bool(starts) and wanted.reviewer is None and wanted.job_id is None
        indexed: dict[str, Any] = {"reviewer": wanted.reviewer, "job_id": wanted.job_id}
        of_view: dict[str, Any] = {
            "status": None if by_status else self._among.get("status"),
            "priority": wanted.priority,
            "error_type": wanted.error_type,
            "review_status": wanted.review_status or None,
        }
        at_start = {"id"} if starts else _OF_ITEM.keys()
        if starts:
            of_view |= self._item_filters()
        else:
            starts, of_view, indexed = [("item", "true")], of_view | indexed, self._item_filters()
        queues, where = "true", listing.conditions(indexed, arguments)
        further = listing.conditions(of_view, arguments)
        for part in self._rest:
            condition = f" AND {filtering.where(part, _SEARCHABLE, arguments)}"
            if fields_of(part) <= _OF_QUEUE.keys():
                queues += condition
            elif fields_of(part) <= at_start:
                where += condition
            else:
                further += condition
        if firsts := self._among.get("first_id"):
            arguments.append(firsts)
            ids = f"${len(arguments)}::bigint[]"
            later = f"ARRAY(SELECT id FROM item WHERE first_id = ANY ({ids}))"
            where += f" AND id = ANY ({ids} || {later}) AND coalesce(first_id, id) = ANY ({ids})"
        for condition in wanted.payload:
            path, _, value = condition.partition("=")
            arguments += [path.split("."), value]
            has_it = _HAS_FIELD.format(path=f"${len(arguments) - 1}", value=f"${len(arguments)}")
            if starts[0][0] == "item":
                where += has_it
            else:
                further += has_it
        if further != "true":
            where += f""" AND (SELECT true FROM item_view
                               WHERE queue_id = start.queue_id AND id = start.id AND {further})"""
        walks = " UNION ALL ".join(
            f"""(SELECT id FROM {table} AS start
                 WHERE queue_id = queue.queue_id AND {condition} AND {where} {end_of_walk})"""
            for table, condition in starts
        )
        arguments.append(self._queue_ids)
        return f"""
            SELECT queue_id, id
            FROM unnest(${len(arguments)}::bigint[]) AS queue (queue_id), LATERAL ({walks}) AS walk
            WHERE {queues}
            """
