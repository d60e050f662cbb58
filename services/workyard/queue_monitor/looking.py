"""What a queue trigger sees when it looks: the true counts, asked of their owners."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from asyncpg import Record

from workyard.contracts.documents import decode
from workyard.contracts.errors import NotFoundError
from workyard.contracts.internal import JobResults, QueueCounts, UnfinishedJobs
from workyard.kit.service import Service
from workyard.queue_monitor import calendar_copies
from workyard.queue_monitor.backoff import Backoff, Verdict, judge
from workyard.queue_monitor.demand import Demand
from workyard.triggers import calendars
from workyard.triggers.working_time import WorkingTime

_NO_QUEUE = QueueCounts(0, 0, 0, 0, paused=False, oldest_ready_seconds=None)
_NO_RESULTS = JobResults(had_result=False, found_nothing=False)


@dataclass(frozen=True)
class Look:
    trigger: Record
    counts: QueueCounts
    demand: Demand
    working_time: WorkingTime | None
    """None if its calendar is gone."""

    @property
    def added_at_launch(self) -> int:
        return _added_at_launch(self.trigger, self.counts)

    @property
    def fault(self) -> str | None:
        """Why it cannot launch, if something that it needs is gone."""
        if self.counts is _NO_QUEUE:
            return f"There is no queue {self.trigger['queue']!r}."
        if self.working_time is None and self.demand.to_start:
            return f"There is no calendar {self.trigger['calendar_key']!r}."
        return None

    def held_until(self, backoff: Backoff, now: datetime) -> datetime | None:
        """When the calendar and the back-off let it fire, unless they do now."""
        start = backoff.wait_until if backoff.wait_until and backoff.waits_at(now) else now
        opens = self.working_time.opens_at(start) if self.working_time else start
        return None if opens == now else opens

    def explain(self, backoff: Backoff, now: datetime) -> str:
        if self.fault:
            return f"Its launches fail: {self.fault[0].lower()}{self.fault[1:]}"
        if self.counts.paused:
            return f"No job is starting, because queue {self.trigger['queue']!r} is paused."
        calendar = self.working_time
        if calendar and self.demand.to_start and (until := self.held_until(backoff, now)):
            cause = backoff.setback if calendar.is_open(now) else calendar.why_closed(now)
            return f"No job starts before {calendar.spell(until)}, because {cause}."
        return self.demand.explain()


def _added_at_launch(trigger: Record, counts: QueueCounts) -> int:
    """Another queue, or a new one of the same name, has a running total of its own."""
    same_queue = trigger["queue_id"] == counts.queue_id
    return int(trigger["added_at_launch"]) if same_queue else 0


async def look(service: Service, trigger: Record) -> Look:
    # Jobs are counted first. The other way round, a job could finish the ready items and end
    # in between, and another would be started for nothing.
    reply = await service.peers.read("job-allocator", f"/triggers/{trigger['id']}/unfinished")
    active, counts = decode(reply, UnfinishedJobs).count, await _counts(service, trigger)
    demand = Demand(
        min_items=trigger["min_items"],
        max_jobs=trigger["max_jobs"],
        items_per_job=trigger["items_per_job"],
        max_wait=trigger["max_wait"],
        ready=counts.ready,
        in_progress=counts.in_progress,
        active=active,
        arrived=max(0, counts.added - _added_at_launch(trigger, counts)),
        oldest_ready_seconds=counts.oldest_ready_seconds,
    )
    if trigger["calendar_key"] and demand.to_start:
        # The news of an edit may be behind that of the item.
        await calendar_copies.refresh(service, trigger["tenant_id"], trigger["calendar_key"])
    return Look(
        trigger, counts, demand, (await calendars.of_triggers(service.db, [trigger]))(trigger)
    )


async def _counts(service: Service, trigger: Record) -> QueueCounts:
    queue = {name: trigger[name] for name in ("tenant_id", "folder_id", "queue")}
    try:
        return decode(await service.peers.read("item-state", "/counts", None, **queue), QueueCounts)
    except NotFoundError:
        return _NO_QUEUE


async def verdicts(service: Service, jobs: list[Record], counts: QueueCounts) -> list[Verdict]:
    async def verdict(job: Record) -> Verdict:
        results = _NO_RESULTS
        if job["state"] != "faulted" and counts is not _NO_QUEUE:
            path = f"/jobs/{job['id']}/results"
            reply = await service.peers.read("item-state", path, queue_id=counts.queue_id)
            results = decode(reply, JobResults)
        return judge(job["state"], results, counts.ready)

    return await asyncio.gather(*map(verdict, jobs))
