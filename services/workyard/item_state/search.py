"""Turning a filter into the ids of the items that match it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from workyard.contracts.item_admin import ItemFilter
from workyard.kit import listing
from workyard.kit.database import Reader

_LAST_CHARACTER = "\U0010ffff"


class Window(NamedTuple):
    """Which part of the matches is wanted. The bounds are ids, and are left out."""

    limit: int
    after: int = 0
    before: int = 2**63 - 1
    newest_first: bool = False


def _starting_points(wanted: ItemFilter) -> list[tuple[str, str]]:
    """Each table to walk by id, with its condition. Together they hold every match once.

    Statuses are written into the SQL, since a parameter could not use a partial index.
    """
    if wanted.key is not None or wanted.key_prefix or wanted.reference is not None:
        return []
    if wanted.reviewer is not None:
        return [("outcome", "true")]
    statuses = list(dict.fromkeys(wanted.status))
    if not statuses and (wanted.error_type or wanted.review_status) and _not_none(wanted):
        statuses = ["failed", "abandoned", "retried", "deleted"]
    unfinished = {"new": ("waiting", "true"), "in_progress": ("running", "true")}
    return [unfinished.get(status, ("outcome", f"status = '{status}'")) for status in statuses]


def _not_none(wanted: ItemFilter) -> bool:
    return bool(wanted.error_type) or "none" not in wanted.review_status


async def find(
    db: Reader, queue_ids: Sequence[int], wanted: ItemFilter, window: Window
) -> list[tuple[int, int]]:
    """Return (queue id, item id) pairs, in the order of the item ids."""
    arguments: list[Any] = [queue_ids, window.after, window.before, window.limit]
    starts = _starting_points(wanted)
    by_status = bool(starts) and wanted.reviewer is None
    prefix = wanted.reference_prefix
    indexed: dict[str, Any] = {"reviewer": wanted.reviewer}
    of_item = {
        "key": wanted.key,
        "key >=": wanted.key_prefix,
        "key <": wanted.key_prefix and wanted.key_prefix + _LAST_CHARACTER,
        "reference": wanted.reference,
        "reference >=": prefix,
        "reference <": prefix and prefix + _LAST_CHARACTER,
        "created_at >=": wanted.created_since,
        "created_at <": wanted.created_until,
    }
    of_view: dict[str, Any] = {
        "status": None if by_status else wanted.status or None,
        "priority": wanted.priority,
        "error_type": wanted.error_type,
        "review_status": wanted.review_status or None,
        "job_id": wanted.job_id,
    }
    if starts:
        of_view |= of_item
    else:
        starts, of_view, indexed = [("item", "true")], of_view | indexed, of_item
    where = listing.conditions(indexed, arguments)
    further = listing.conditions(of_view, arguments)
    for condition in wanted.payload:
        path, _, value = condition.partition("=")
        arguments += [path.split("."), value]
        further += f" AND payload_field(payload, ${len(arguments) - 1}) = ${len(arguments)}"
    if further != "true":
        where += f""" AND (SELECT true FROM item_view
                           WHERE queue_id = start.queue_id AND id = start.id AND {further})"""
    order = "DESC" if window.newest_first else "ASC"
    # With a key, the few matches are found first. Walking by id would read the whole queue.
    by_id = "id + 0" if wanted.key is not None or wanted.key_prefix else "id"
    walks = " UNION ALL ".join(
        f"""(SELECT id FROM {table} AS start
             WHERE queue_id = queue.id AND {condition} AND {where}
               AND {by_id} > $2 AND {by_id} < $3
             ORDER BY {by_id} {order} LIMIT $4)"""
        for table, condition in starts
    )
    rows = await db.fetch(
        f"""
        SELECT queue.id, found.id
        FROM unnest($1::bigint[]) AS queue (id), LATERAL ({walks}) AS found
        ORDER BY found.id {order} LIMIT $4
        """,
        *arguments,
    )
    return [(row[0], row[1]) for row in rows]
