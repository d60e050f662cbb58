"""Alerts about a process's jobs, and when each one clears."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from asyncpg import Record

from workyard.kit.changes import About, Change

JOB_FAULTED = "job_faulted"


class _Lateness(NamedTuple):
    column: str
    while_so: str

    @property
    def code(self) -> str:
        return f"job_{self.column}"


PENDING = _Lateness("pending_too_long", "state = 'pending'")
RUNNING = _Lateness("running_too_long", "ended_at IS NULL")


def about(job: Record) -> About:
    return About(job["tenant_id"], job["folder_id"], job["process"], job["traceparent"])


def _one_per_process(jobs: Iterable[Record]) -> Iterable[Record]:
    return {job["process_id"]: job for job in jobs}.values()


async def raise_lateness(change: Change, jobs: Sequence[Record]) -> None:
    await change.db.execute(
        """
        UPDATE job SET alert_at = NULL,
            pending_too_long = pending_too_long OR state = 'pending',
            running_too_long = state <> 'pending'
        WHERE id = ANY ($1)
        """,
        [job["id"] for job in jobs],
    )
    for job in jobs:
        lateness, doing = (RUNNING, "running") if job["started_at"] else (PENDING, "pending")
        message = f"Job {job['id']} has been {doing} for longer than its alert_{doing}_after."
        change.alert(about(job), lateness.code, "warning", message)


async def clear_lateness(change: Change, lateness: _Lateness, jobs: Iterable[Record]) -> None:
    """These jobs have moved on. The alert clears with the last late job of its process."""
    for job in _one_per_process(job for job in jobs if job[lateness.column]):
        if not await change.db.fetchval(
            f"SELECT true FROM job WHERE process_id = $1 "
            f"AND {lateness.column} AND {lateness.while_so} LIMIT 1",
            job["process_id"],
        ):
            change.clear_alert(about(job), lateness.code)


async def raise_faults(change: Change, jobs: Sequence[Record]) -> None:
    await change.db.execute(
        "UPDATE process SET faulted_at = clock_timestamp() WHERE id = ANY ($1)",
        [job["process_id"] for job in jobs],
    )
    for job in jobs:
        message = f"Job {job['id']} faulted. {job['reason'] or ''}".strip()
        change.alert(about(job), JOB_FAULTED, "error", message)


async def clear_faults(change: Change, successes: Sequence[Record]) -> None:
    """Only a job created after the fault clears it: its siblings say nothing of a repair."""
    for job in successes:
        if await change.db.fetchval(
            "UPDATE process SET faulted_at = NULL WHERE id = $1 AND faulted_at < $2 RETURNING true",
            job["process_id"],
            job["created_at"],
        ):
            change.clear_alert(about(job), JOB_FAULTED)
