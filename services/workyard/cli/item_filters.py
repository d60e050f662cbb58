"""The options that choose items, and the columns that show them."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from workyard.cli.arguments import Since, given
from workyard.cli.session import Column, Row
from workyard.contracts import items

# typer reads a `Literal`, but not an alias of one.
Priority: Any = items.Priority.__value__
Status: Any = items.Status.__value__
ErrorType: Any = items.ErrorType.__value__
ReviewStatus: Any = items.ReviewStatus.__value__


def _note(item: Row) -> str:
    if late := item["late_result"]:
        return f"late result: {late['status']}"
    error = item["error"]
    return f"{error['type']}: {error['reason']}" if error else item["progress"] or ""


COLUMNS: tuple[Column, ...] = (
    *("id", "queue", "status", "reference"),
    ("priority", lambda item: "" if item["priority"] == "normal" else item["priority"]),
    *("created_at", "deadline", "DEFERRED UNTIL=defer_until", "retry_of", "reviewer"),
    ("review", lambda item: "" if item["review_status"] == "none" else item["review_status"]),
    ("note", _note),
)


@dataclass(kw_only=True)
class ItemFilters:
    status: Annotated[
        list[Status] | None,
        typer.Option(metavar="STATUS", help=f"{', '.join(Status.__args__)}. Repeatable."),
    ] = None
    reference: str | None = None
    reference_prefix: str | None = None
    key: str | None = None
    priority: Priority | None = None
    error_type: ErrorType | None = None
    review_status: ReviewStatus | None = None
    reviewer: str | None = None
    job: Annotated[int | None, typer.Option(metavar="ID", help="Taken by this job.")] = None
    since: Since = None
    until: Since = None
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="In the payload, with dots to nest. Repeatable."),
    ] = None

    def for_api(self) -> dict[str, Any]:
        renamed = {"job": "job_id", "where": "payload"}
        renamed |= {"since": "created_since", "until": "created_until"}
        return given(**{renamed.get(name, name): value for name, value in vars(self).items()})
