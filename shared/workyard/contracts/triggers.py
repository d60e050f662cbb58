"""Time triggers, queue triggers and their fires."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from workyard.contracts import limits
from workyard.contracts.jobs import JobCount, JobOptions, Strategy
from workyard.contracts.models import InFolder, Model, Name, Text, Time, TimeZone

Outcome = Literal["launched", "skipped", "failed", "misfired"]


class TriggerSpec(JobOptions):
    description: Text = ""
    process: Name
    time_zone: TimeZone | None = Field(None, description="Left out: the tenant's")
    enabled: bool | None = Field(None, description="Left out, it keeps its value")


class TimeTriggerSpec(TriggerSpec):
    cron: Text = Field(max_length=1000)
    count: JobCount = 1
    strategy: Strategy | None = Field(None, description="Left out: the tenant's")
    on_misfire: Literal["run_once", "skip"] = "run_once"


class TimeTrigger(TimeTriggerSpec, InFolder):
    enabled: bool
    next_fire_at: datetime | None


class QueueTriggerSpec(TriggerSpec):
    queue: Name
    min_items: int = Field(1, ge=1, le=10**9)
    max_jobs: JobCount = 1
    items_per_job: int | None = Field(None, ge=1, le=10**9)

    @model_validator(mode="after")
    def _can_scale(self) -> Self:
        if self.max_jobs > 1 and self.items_per_job is None:
            raise ValueError("items_per_job is required when max_jobs is more than 1")
        if self.target.pairs:
            raise ValueError("a queue trigger's target names an account or a machine, not pairs")
        return self


class QueueTrigger(QueueTriggerSpec, InFolder):
    enabled: bool


class Fire(Model):
    id: int
    scheduled_at: datetime
    created_at: datetime
    manual: bool
    outcome: Outcome | None = Field(description="Null until job-allocator has answered")
    jobs: int
    reason: str | None


class CronQuestion(Model):
    cron: Text = Field(max_length=1000)
    time_zone: TimeZone | None = None
    after: Time | None = None
    count: int = Field(5, ge=1, le=limits.PAGE_ITEMS)


class CronPreview(Model):
    next: list[datetime]
    description: str
