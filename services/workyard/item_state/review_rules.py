"""Who may do what to an item under review. No I/O."""

from typing import NamedTuple

from workyard.contracts.errors import ConflictError, ForbiddenError
from workyard.contracts.items import ReviewStatus, Status
from workyard.kit.keys import Caller

REVIEWABLE = ("failed", "abandoned")


class Review(NamedTuple):
    id: int
    status: Status
    review_status: ReviewStatus
    reviewer: str | None


def _check_reviewable(item: Review) -> None:
    if item.status not in REVIEWABLE:
        detail = f"Item {item.id} is {item.status}. Only failed and abandoned items are reviewed."
        raise ConflictError("not_reviewable", detail)


def needs_assigning(item: Review, reviewer: str | None) -> bool:
    """Whether anything would change. Raises if it may not."""
    _check_reviewable(item)
    if item.reviewer != reviewer and item.review_status != "none":
        detail = f"The review of item {item.id} has begun, so {item.reviewer} stays its reviewer."
        raise ConflictError("review_begun", detail)
    return item.reviewer != reviewer


def needs_verdict(item: Review, verdict: ReviewStatus, caller: Caller) -> bool:
    """Whether anything would change. Raises if it may not."""
    if verdict == item.review_status == "retried":
        return False
    _check_reviewable(item)
    takes_it_on = item.reviewer is None and caller.role == "operator"
    if not (caller.role == "admin" or takes_it_on or item.reviewer == caller.user):
        whose = f"assigned to {item.reviewer}" if item.reviewer else "not assigned to you"
        raise ForbiddenError("not_the_reviewer", f"Item {item.id} is {whose}.")
    if item.review_status == "verified" and verdict != "verified":
        raise ConflictError("review_final", f"Item {item.id} was verified, which is final.")
    return item.review_status != verdict


def check_may_correct(item: Review, caller: Caller) -> None:
    if caller.role == "reviewer" and item.reviewer != caller.user:
        raise ForbiddenError("not_the_reviewer", f"Item {item.id} is not assigned to you.")
    if item.status not in ("new", *REVIEWABLE):
        detail = f"Item {item.id} is {item.status}. Only new, failed and abandoned items change."
        raise ConflictError("item_not_editable", detail)
