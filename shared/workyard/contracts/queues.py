"""Queues and their statistics."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from workyard.contracts.models import Duration, InFolder, Model, Name, Period, Text
from workyard.contracts.values import DAY


class QueueSpec(Model):
    description: Text = ""
    max_retries: int = Field(1, ge=0, le=50)
    retry_delay: Duration = 0.0
    retry_backoff: float = Field(1.0, ge=1, le=100)
    retry_abandoned: bool = False
    abandon_after: Period = float(DAY)
    unique_reference: bool = False
    payload_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    sla: Period | None = Field(None, description="An item without a deadline gets arrival + sla")
    sla_risk: Period | None = Field(None, description="How far into `sla` an item is at risk")
    retention: Period | None = Field(None, description="Left out: final items are kept for ever")
    reviewer: Name | None = Field(None, description="Who gets failed and abandoned items")
    paused: bool | None = Field(None, description="Left out, it keeps its value")

    @model_validator(mode="after")
    def _risk_comes_first(self) -> Self:
        if self.sla_risk and not self.sla_risk < (self.sla or 0):
            raise ValueError("sla_risk needs an sla that is longer")
        return self


class Queue(QueueSpec, InFolder):
    paused: bool


class MinuteCounts(Model):
    minute: datetime
    added: int
    successful: int
    failed: int = Field(description="Attempts that failed or were abandoned")


class QueueStats(Model):
    queue: str
    paused: bool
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
    average_seconds: float | None = Field(description="From claim to result")
    oldest_ready_seconds: float | None
    next_ready_at: datetime | None
    next_deadline: datetime | None = Field(description="The earliest among waiting items")
    forecast_done_at: datetime | None = Field(description="At the pace of the last 15 minutes")
    per_minute: list[MinuteCounts] = Field(description="Only minutes in which something happened")
