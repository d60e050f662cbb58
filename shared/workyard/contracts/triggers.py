"""Time triggers, queue triggers and their fires."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from workyard.contracts import limits
from workyard.contracts.jobs import JobCount, JobOptions, Strategy
from workyard.contracts.models import (
    InFolder,
    ListQuery,
    Model,
    Name,
    NameFilter,
    Period,
    RequestId,
    Text,
    Time,
    TimeZone,
)

Outcome = Literal["launched", "skipped", "failed", "misfired"]
OnNonWorkingDay = Literal["skip", "next", "previous"]
FireCause = Literal["schedule", "catch_up", "queue", "manual"]


class TriggerSpec(JobOptions):
    description: Text = ""
    process: Name
    time_zone: TimeZone | None = Field(None, description="Left out: as it is, or the tenant's")
    calendar: Name | None = None
    stop_outside_working_time: bool = False
    enabled: bool | None = Field(None, description="Left out, it keeps its value")
    disable_at: Time | None = None
    disable_after_faulted_jobs: int | None = Field(None, ge=1, le=10**6)

    @model_validator(mode="after")
    def _has_working_time(self) -> Self:
        if self.stop_outside_working_time and self.calendar is None:
            raise ValueError("stop_outside_working_time needs a calendar")
        return self


class TriggerState(InFolder):
    disabled_reason: str | None = Field(description="Why it disabled itself, if it did")


class TimeTriggerSpec(TriggerSpec):
    cron: Text = Field(max_length=1000)
    cron_details: Text | None = Field(
        None, max_length=limits.NOTE_CHARACTERS, description="An editor's notes. Kept, never read"
    )
    count: JobCount = 1
    strategy: Strategy | None = Field(None, description="Left out: the tenant's")
    on_misfire: Literal["run_once", "skip"] = "run_once"
    on_non_working_day: OnNonWorkingDay = "skip"


class TimeTrigger(TimeTriggerSpec, TriggerState):
    enabled: bool
    next_fire_at: datetime | None


class QueueTriggerSpec(TriggerSpec):
    queue: Name
    min_items: int = Field(1, ge=1, le=10**9)
    max_jobs: JobCount = 1
    items_per_job: int | None = Field(None, ge=1, le=10**9)
    max_wait: Period | None = Field(None, description="An item this old gets a job regardless")

    @model_validator(mode="after")
    def _can_scale(self) -> Self:
        if self.max_jobs > 1 and self.items_per_job is None:
            raise ValueError("items_per_job is required when max_jobs is more than 1")
        if self.target.pairs:
            raise ValueError("a queue trigger's target names an account or a machine, not pairs")
        return self


class QueueTrigger(QueueTriggerSpec, TriggerState):
    enabled: bool


class TriggerQuery(ListQuery):
    process: NameFilter = None
    calendar: NameFilter = None
    enabled: bool | None = None


class QueueTriggerQuery(TriggerQuery):
    queue: NameFilter = None


class RunNow(Model):
    request_id: RequestId | None = Field(None, description="A repeat gets the same fire")


class MissedTicks(Model):
    first: datetime
    last: datetime
    count: int


class Fire(Model):
    id: int
    scheduled_at: datetime
    created_at: datetime
    cause: FireCause
    outcome: Outcome | None = Field(description="Null until job-allocator has answered")
    jobs: int
    reason: str | None
    missed: MissedTicks | None = Field(description="The ticks that a misfire stands for")


class FireQuery(ListQuery):
    outcome: Outcome | None = None


class Explanation(Model):
    reason: str = Field(description="One sentence on why a job is or is not starting now")
    last_fire: Fire | None


class TimeTriggerExplanation(Explanation):
    description: str = Field(description="The cron expression in English")
    next_fire_at: datetime | None


class QueueTriggerExplanation(Explanation):
    ready: int
    in_progress: int
    active: int = Field(description="The trigger's unfinished jobs")
    arrived: int = Field(description="Items added since it last started a job")
    by_backlog: int
    by_arrivals: int
    wanted: int
    next_check_at: datetime | None = Field(description="Unless something happens sooner")


class CronQuestion(Model):
    cron: Text = Field(max_length=1000)
    time_zone: TimeZone | None = Field(None, description="Left out: the tenant's")
    calendar: Name | None = None
    on_non_working_day: OnNonWorkingDay = "skip"
    after: Time | None = None
    count: int = Field(5, ge=1, le=limits.PAGE_ITEMS)


class CronPreview(Model):
    next: list[datetime]
    description: str
