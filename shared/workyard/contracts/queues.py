"""Queues, their statistics, and how their items are listed."""

from datetime import datetime

from pydantic import Field

from workyard.contracts.items import Status
from workyard.contracts.models import Duration, InFolder, ListQuery, Model, Period, Text
from workyard.contracts.values import DAY


class QueueSpec(Model):
    description: Text = ""
    max_retries: int = Field(1, ge=0, le=50)
    retry_delay: Duration = 0.0
    retry_backoff: float = Field(1.0, ge=1, le=100)
    retry_abandoned: bool = False
    abandon_after: Period = float(DAY)
    unique_reference: bool = False
    paused: bool | None = Field(None, description="Left out, it keeps its value")


class Queue(QueueSpec, InFolder):
    paused: bool


class QueueStats(Model):
    new: int
    in_progress: int
    successful: int
    failed: int
    abandoned: int
    retried: int
    deleted: int
    ready: int
    deferred: int
    business_failures: int
    application_failures: int
    added: int = Field(description="Every item ever added, retries included")
    average_seconds: float | None
    oldest_ready_seconds: float | None
    next_ready_at: datetime | None
    paused: bool


class ItemQuery(ListQuery):
    status: Status | None = None
    reference: Text | None = None
    key: Text | None = None
