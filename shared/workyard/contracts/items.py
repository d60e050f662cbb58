"""Items, claims and results. These are msgspec structs: pydantic would halve the rate."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field

from workyard.contracts import limits
from workyard.contracts.documents import EMPTY_OBJECT, NULL
from workyard.contracts.errors import RowError

type Status = Literal[
    "new", "in_progress", "successful", "failed", "abandoned", "retried", "deleted"
]
type ReviewStatus = Literal["none", "in_review", "verified", "retried"]
type Priority = Literal["high", "normal", "low"]
type ErrorType = Literal["business", "application"]
type OnError = Literal["reject_all", "stop", "skip"]

PRIORITIES: tuple[Priority, ...] = ("high", "normal", "low")
REPORTED_SUCCESS = "The worker reported success, so the work itself may have been done."
"""The details of a failure that stands for a success which could not be accepted."""

MOVES: frozendict[Status | None, tuple[Status, ...]] = frozendict(
    {
        None: ("new", "in_progress"),
        "new": ("in_progress", "deleted"),
        "in_progress": ("successful", "failed", "retried", "new", "abandoned", "deleted"),
        "successful": ("deleted",),
        "failed": ("retried", "deleted"),
        "abandoned": ("retried", "deleted"),
        "retried": ("deleted",),
        "deleted": (),
    }
)
"""The only moves between statuses."""

Id = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Label = Annotated[str, Meta(min_length=1, max_length=limits.KEY_CHARACTERS, pattern=r"^[^\x00]*$")]
Time = Annotated[datetime, Meta(tz=True)]


def _document(default: Raw) -> Raw:
    """A default that the JSON Schema leaves out: it could not be written there."""
    return field(default_factory=lambda: default)


class Body(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A request, or part of one."""


class NewItem(Body):
    payload: Raw = _document(EMPTY_OBJECT)
    reference: Label | None = None
    priority: Priority = "normal"
    defer_until: Time | None = None
    deadline: Time | None = None
    key: Label | None = None
    start: bool = False
    request_id: Label | None = None


class Batch[Row](Body):
    items: list[Row]
    on_error: OnError = "reject_all"
    request_id: Label | None = None


class BatchReply(Struct):
    ids: list[int]
    """The accepted rows' items, in the order of the rows."""
    errors: list[RowError]


class Failure(Body):
    type: ErrorType
    reason: str = ""
    details: str | None = None


class LateResult(Struct):
    """A result that came after its item was abandoned or deleted."""

    status: Literal["successful", "failed"]
    error: Failure | None
    received_at: datetime


class Item[Document](Struct, gc=False):
    """Inside Workyard a `Document` is unparsed JSON. The client parses it."""

    id: int
    queue: str
    folder: str
    status: Status
    payload: Document
    key: str | None
    reference: str | None
    priority: Priority
    defer_until: datetime | None
    deadline: datetime | None
    created_at: datetime
    retry_of: int | None
    retry_number: int
    chain: list[int]
    """Every attempt, first to last."""
    final_status: Status
    """The status of the last attempt."""
    output: Document
    claim: str | None = None
    """Shown only to the caller that holds the item."""
    started_at: datetime | None = None
    worker: str | None = None
    job_id: int | None = None
    ended_at: datetime | None = None
    progress: str | None = None
    error: Failure | None = None
    review_status: ReviewStatus = "none"
    reviewer: str | None = None
    late_result: LateResult | None = None
    queue_id: int = 0


class ItemPage(Struct):
    items: list[Item[Raw]]
    next: str | None
    total: int | UnsetType = UNSET


class ItemChange(Body):
    """What is left out stays as it is."""

    payload: Raw = _document(Raw())
    priority: Priority | UnsetType = UNSET
    defer_until: Time | UnsetType | None = UNSET
    deadline: Time | UnsetType | None = UNSET


class FollowUp(NewItem, kw_only=True):
    queue: Label


class Result(Body):
    status: Literal["successful", "failed"]
    claim: Label | None = None
    output: Raw = _document(NULL)
    error: Failure | None = None
    follow_ups: list[FollowUp] = []


class Postponement(Body):
    claim: Label | None = None
    defer_until: Time | None = None
    deadline: Time | None = None


class Report(Body):
    """A result or a postponement, as one of many in a claim."""

    id: Id
    status: Literal["successful", "failed", "postponed"]
    claim: str | None = None  # Checked with the rest of the report: a pattern here is slow.
    output: Raw = _document(NULL)
    error: Failure | None = None
    follow_ups: list[FollowUp] = []
    defer_until: Time | None = None
    deadline: Time | None = None


class ReferencePrefix(Body):
    prefix: Label


class Claim[Row](Body):
    limit: Annotated[int, Meta(ge=0, le=limits.PAGE_ITEMS)] = 1
    wait: float | str = 0
    lease: float | str | None = None
    request_id: Label | None = None
    reference: Label | ReferencePrefix | None = None
    results: Annotated[list[Row], Meta(max_length=limits.PAGE_ITEMS)] = []


class ItemError(Struct):
    id: int
    code: str
    detail: str


class ClaimReply(Struct):
    items: list[Item[Raw]]
    errors: list[ItemError]
    lease: float
    """For how many seconds the items are held without a sign of life."""
    next_ready_at: datetime | None = None


class Progress(Body):
    progress: str
    claim: Label | None = None


class Renewal(Body):
    claims: Annotated[list[Label], Meta(max_length=limits.BATCH_ITEMS)]


class RenewalReply(Struct):
    lost: list[str]
    """The claims that no longer hold their item."""
