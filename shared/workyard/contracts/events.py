"""Events. A struct's name is the event's name, and its fields are the event's `data`."""

from collections.abc import Sequence
from datetime import datetime
from itertools import repeat
from typing import Literal
from uuid import UUID

from msgspec import Raw, Struct, field

from workyard.contracts.activity import Severity
from workyard.contracts.documents import NULL
from workyard.contracts.items import ErrorType, Status
from workyard.contracts.jobs import FinalState, Strategy
from workyard.contracts.triggers import Outcome


class Envelope(Struct, gc=False):
    """An event between the services. One message carries an array of them."""

    id: UUID
    type: str
    time: datetime
    tenant_id: int
    folder_id: int
    subject: str
    """The name of the queue or process."""
    traceparent: str
    data: Raw


class CloudEvent[Data](Struct):
    """An event as subscribers get it: CloudEvents 1.0 in JSON."""

    specversion: Literal["1.0"]
    id: UUID
    source: str
    type: str
    time: datetime
    subject: str
    """`FOLDER/NAME`, or the name alone for something that belongs to the whole tenant."""
    datacontenttype: Literal["application/json"]
    traceparent: str
    data: Data


class ItemRef(Struct, gc=False):
    id: int
    key: str | None
    reference: str | None


class FinishedItem(ItemRef):
    status: Status
    error_type: ErrorType | None
    will_retry: bool


class ItemAdded(Struct):
    queue: str
    items: list[ItemRef]


class ItemStarted(Struct):
    queue: str
    items: list[ItemRef]
    job_id: int | None


class ItemFinished(Struct):
    queue: str
    items: list[FinishedItem]


class ItemColumns(Struct, omit_defaults=True):
    """The data of those three between the services, which is a fifth of the size.

    A column that would hold only nulls may be left out.
    """

    queue: str
    ids: Sequence[int] = ()
    keys: Sequence[str | None] | None = None
    references: Sequence[str | None] | None = None
    statuses: Sequence[Status] | None = None
    """Left out of an `ItemFinished`: all were successful."""
    error_types: Sequence[ErrorType | None] | None = None
    job_id: int | None = None

    def as_event(self, name: str) -> ItemAdded | ItemStarted | ItemFinished:
        known = self.ids, self.keys or repeat(None), self.references or repeat(None)
        if name == ItemAdded.__name__:
            return ItemAdded(self.queue, list(map(ItemRef, *known, strict=False)))
        if name == ItemStarted.__name__:
            return ItemStarted(self.queue, list(map(ItemRef, *known, strict=False)), self.job_id)
        statuses = self.statuses or ["successful"] * len(self.ids)
        retried = [status == "retried" for status in statuses]
        how = statuses, self.error_types or repeat(None), retried
        return ItemFinished(self.queue, list(map(FinishedItem, *known, *how, strict=False)))


ITEM_EVENTS = tuple(event.__name__ for event in (ItemAdded, ItemStarted, ItemFinished))


class ItemsReady(Struct):
    """Items can be claimed again: they fell due or were handed back, or the queue was resumed."""

    queue: str


class TriggerFired(Struct, kw_only=True):
    fire_id: int
    trigger_id: int
    trigger: str
    kind: Literal["time", "queue"]
    process: str
    queue: str | None = None
    scheduled_at: datetime
    count: int
    strategy: Strategy
    """A queue trigger uses `per_trigger`: top my unfinished jobs up to `count`."""
    at_most: int | None = None
    """Create no more than this many, even if `count` is not reached."""
    expires_at: datetime | None = None
    """A fire that arrives later starts nothing, and is settled as `misfired`."""
    options: Raw = field(default_factory=lambda: NULL)
    """The trigger's `JobOptions`. Subscribers do not get it."""


class FireSettled(Struct):
    fire_id: int
    trigger_id: int
    outcome: Outcome
    jobs: int
    reason: str | None


class WorkingTimeEnded(Struct):
    """The trigger's unfinished jobs that were created before `at` are to be asked to stop."""

    trigger_id: int
    at: datetime


class TriggerRetargeted(Struct):
    """The trigger's pending jobs from before `at` are to be stopped unless they suit this."""

    trigger_id: int
    at: datetime
    process: str
    targets: list[tuple[str | None, str | None]]
    """The names of each machine and account."""


class CalendarChanged(Struct):
    calendar: str


class JobCreated(Struct):
    job_id: int
    process: str
    trigger_id: int | None
    trigger: str | None


class JobStarted(JobCreated):
    machine: str
    host: str
    account: str | None


class JobFinished(JobCreated):
    state: FinalState
    reason: str | None
    started: bool
    """False for a job that was stopped while it was pending."""


STOP_AFTER_RAN_OUT = "Its stop_after ran out."
"""The `reason` of a job that its own timer stopped."""


class TroubleSeen(Struct):
    """It raises an alert, or adds to the count of the subject's open one."""

    code: str
    severity: Severity
    message: str
    count: int = 1
    kind: str = ""
    """What the subject is, where things of two kinds can share a name and a code."""


class TroubleCleared(Struct):
    code: str
    kind: str = ""


class AlertRaised(Struct):
    alert_id: int
    code: str
    severity: Severity
    message: str


class AlertResolved(Struct):
    alert_id: int
    code: str


class Audited(Struct):
    user: str
    kind: str
    action: str
    before: Raw
    after: Raw


PUBLIC = (
    ItemAdded,
    ItemStarted,
    ItemFinished,
    TriggerFired,
    FireSettled,
    JobCreated,
    JobStarted,
    JobFinished,
    AlertRaised,
    AlertResolved,
)

LISTENERS = frozendict(
    {
        "item-state": (JobFinished,),
        "trigger-scheduler": (FireSettled, JobFinished),
        "queue-monitor": (ItemAdded, ItemsReady, FireSettled, JobFinished, CalendarChanged),
        "job-allocator": (TriggerFired, WorkingTimeEnded, TriggerRetargeted),
        "activity": (TroubleSeen, TroubleCleared, Audited),
    }
)
