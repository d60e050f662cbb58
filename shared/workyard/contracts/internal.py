"""The reads that services make of one another, under `/internal/SERVICE`."""

from typing import Literal

from msgspec import Struct

from workyard.contracts.models import Model


class Thing(Model):
    """Something that is about to be deleted, or, for `time_zone`, the tenant's next zone."""

    kind: Literal[
        "folder", "queue", "process", "machine", "account", "calendar", "user", "time_zone"
    ]
    tenant_id: int
    folder_id: int = 0
    name: str


class QueueCounts(Struct):
    """From `GET /internal/item-state/counts?tenant_id=&folder_id=&queue=`."""

    queue_id: int
    ready: int
    """Zero while the queue is paused."""
    in_progress: int
    added: int
    paused: bool
    oldest_ready_seconds: float | None


class JobResults(Struct):
    """From `GET /internal/item-state/jobs/{id}/results?queue_id=`. Kept for two days."""

    had_result: bool
    """It finished an item of the queue, well or not, or put one off until later."""
    found_nothing: bool
    """One of its claims found no ready item in the queue."""


class JobIds(Model):
    """To and from `POST /internal/job-allocator/ended`, which picks the jobs that have ended."""

    ids: list[int]


class UnfinishedJobs(Struct):
    """From `GET /internal/job-allocator/triggers/{id}/unfinished`."""

    count: int
