"""Storing launches and their jobs, any number in a few statements."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from workyard.contracts.documents import EMPTY_OBJECT
from workyard.contracts.events import JobCreated
from workyard.contracts.values import name_key
from workyard.job_allocator.coordination import TIMERS, work_topic
from workyard.job_allocator.plans import Launch
from workyard.kit.changes import Change
from workyard.kit.database import Connection

type _Row = dict[str, Any]

TIMER_OPTIONS = ("stop_after", "kill_after", "alert_pending_after", "alert_running_after")


async def clock(db: Connection) -> datetime:
    now: datetime = await db.fetchval("SELECT clock_timestamp()")
    return now


async def store(change: Change, launches: Sequence[Launch], now: datetime) -> list[int]:
    """Return the launches' ids. The caller holds the tenant's lock on launches."""
    launch_ids = await _new_ids(change.db, "launch", len(launches))
    job_ids = iter(await _new_ids(change.db, "job", sum(sum(each.counts) for each in launches)))
    rows, jobs, pending = [], [], []
    for launch_id, launch in zip(launch_ids, launches, strict=True):
        rows.append(row := _launch_row(launch_id, launch, now))
        for job, waiting in _job_rows(launch, row, job_ids):
            jobs.append(job)
            pending.append(waiting)
            _announce(change, launch, job)
    for table, records in (("launch", rows), ("job", jobs), ("pending", pending)):
        if records:
            await change.db.copy_records_to_table(
                table, columns=list(records[0]), records=[tuple(r.values()) for r in records]
            )
    return launch_ids


async def _new_ids(db: Connection, table: str, count: int) -> list[int]:
    ids: list[int] = await db.fetchval(
        f"SELECT ARRAY(SELECT nextval('{table}_id_seq') FROM generate_series(1, $1))", count
    )
    return ids


def _launch_row(launch_id: int, launch: Launch, now: datetime) -> _Row:
    plan = launch.plan if any(launch.counts) else None
    row = {
        "id": launch_id,
        "tenant_id": launch.about.tenant_id,
        "folder_id": launch.about.folder_id,
        "created_at": now,
        "fire_id": launch.fire_id,
        "request": launch.request,
        "request_digest": launch.request_digest,
        "outcome": launch.outcome,
        "jobs": sum(launch.counts),
        "reason": launch.reason,
        "arguments": plan.arguments if plan else EMPTY_OBJECT,
        "queue": launch.queue,
        "scheduled_at": launch.scheduled_at,
        "restart_of": launch.restart_of,
    }
    for name in TIMER_OPTIONS:
        seconds = getattr(plan.options, name) if plan else None
        row[name] = None if seconds is None else timedelta(seconds=seconds)
    return row


def _job_rows(launch: Launch, stored: _Row, ids: Iterator[int]) -> Iterator[tuple[_Row, _Row]]:
    """A row of `job` and one of `pending` for each job."""
    if (plan := launch.plan) is None:
        return

    def after(option: str) -> datetime | None:
        return None if stored[option] is None else stored["created_at"] + stored[option]

    both = {
        "tenant_id": launch.about.tenant_id,
        "folder_id": launch.about.folder_id,
        "process_id": plan.process.id,
        "priority": plan.options.priority or plan.process.priority,
        "size": len(plan.arguments),
        "stop_at": after("stop_after"),
    }
    for (place, signature), count in zip(plan.signatures, launch.counts, strict=True):
        job = both | {
            "launch_id": stored["id"],
            "process": plan.process.name,
            "process_key": plan.process.name_key,
            "trigger_id": launch.trigger_id,
            "trigger": launch.trigger,
            "trigger_key": launch.trigger and name_key(launch.trigger),
            "traceparent": launch.about.traceparent,
            "target_machine": place.machine,
            "target_account": place.account,
            "created_at": stored["created_at"],
            "alert_at": after("alert_pending_after"),
        }
        waiting = both | {
            "runtime": plan.process.runtime,
            "machine_id": place.machine_id,
            "account_id": place.account_id,
            "signature": signature,
        }
        for _ in range(count):
            identity = {"id": next(ids)}
            yield job | identity, waiting | identity


def _announce(change: Change, launch: Launch, job: _Row) -> None:
    about = launch.about._replace(subject=job["process"])
    change.emit(about, JobCreated(job["id"], job["process"], launch.trigger_id, launch.trigger))
    change.log(
        "job.created",
        about,
        job_id=job["id"],
        process=job["process"],
        trigger=launch.trigger,
        fire_id=launch.fire_id,
    )
    change.wake(work_topic(about.tenant_id))
    if job["stop_at"] or job["alert_at"]:
        change.wake(TIMERS)
