"""Events. A struct's name is the event's name, and its fields are the event's `data`."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from msgspec import Raw, Struct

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
    """A fire that arrives later starts nothing."""
    options: Raw = NULL
    """The jobs' arguments, target and priority. Subscribers do not get it."""


class FireSettled(Struct):
    fire_id: int
    trigger_id: int
    outcome: Outcome
    jobs: int
    reason: str | None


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


class TenantChanged(Struct):
    tenant: str
