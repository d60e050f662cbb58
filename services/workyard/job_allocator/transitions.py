"""Every change of a job's state, with its events. Callers hold the tenant's lock on jobs."""

from collections.abc import Sequence

from asyncpg import Record
from msgspec import Raw

from workyard.contracts.events import JobFinished, JobStarted
from workyard.contracts.jobs import FinalState
from workyard.job_allocator import troubles
from workyard.job_allocator.coordination import TIMERS, host_topic, job_topic
from workyard.job_allocator.matching import Match
from workyard.kit.changes import Change
from workyard.kit.database import columns

_TOLD = """
    job.id, job.tenant_id, job.folder_id, job.process_id, process, trigger_id, trigger, traceparent,
    state, reason, job.created_at, started_at, machine, host, host_key, job.account, due_at,
    pending_too_long, running_too_long
"""


def _later(option: str) -> str:
    return f"clock_timestamp() + (SELECT {option} FROM launch WHERE id = launch_id)"


def _identity(job: Record) -> tuple[int, str, int | None, str | None]:
    return job["id"], job["process"], job["trigger_id"], job["trigger"]


def _tell(change: Change, event: str, job: Record, **fields: object) -> None:
    change.log(event, troubles.about(job), job_id=job["id"], process=job["process"], **fields)
    if job["due_at"]:
        change.wake(TIMERS)


def _wake_host(change: Change, job: Record) -> None:
    if job["host_key"]:
        change.wake(host_topic(job["tenant_id"], job["host_key"]))


async def start(change: Change, host: Record, matches: Sequence[Match]) -> None:
    taken = [
        (job.id, job.runtime, *((a.name, a.key, a.os_user) if a else (None, None, None)))
        for job, a in matches
    ]
    jobs = await change.db.fetch(
        f"""
        WITH no_longer_pending AS (DELETE FROM pending WHERE id = ANY ($1))
        UPDATE job SET
            state = 'running', started_at = clock_timestamp(), runtime = taken.runtime,
            account = taken.account, account_key = taken.account_key, os_user = taken.os_user,
            host_id = $6, connection = $7, host = $8, host_key = $9,
            machine = $10, machine_key = $11,
            program = (SELECT program FROM process WHERE id = process_id),
            alert_at = {_later("alert_running_after")}
        FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[])
            AS taken (id, runtime, account, account_key, os_user)
        WHERE job.id = ANY ($1) AND job.id = taken.id
        RETURNING {_TOLD}
        """,
        *columns(taken, 5),
        *(host[name] for name in ("id", "connection", "name", "name_key")),
        *(host["machine"], host["machine_key"]),
    )
    for job in jobs:
        where = {name: job[name] for name in ("machine", "host", "account")}
        change.emit(troubles.about(job), JobStarted(*_identity(job), **where))
        _tell(change, "job.started", job, **where)
    # If the runner has abandoned this poll unnoticed, its next one must hear of the jobs.
    _wake_host(change, jobs[0])
    await troubles.clear_lateness(change, troubles.PENDING, jobs)


async def stop(change: Change, jobs: Sequence[Record], reason: str) -> None:
    """Ask running jobs to stop, and end pending ones. Others stay as they are."""
    await end(change, _ids(jobs, "pending"), "stopped", reason)
    timers = f"kill_at = {_later('kill_after')}"
    await _order(change, _ids(jobs, "running"), "stopping", reason, timers)


async def kill(change: Change, jobs: Sequence[Record], reason: str) -> None:
    await end(change, _ids(jobs, "pending"), "stopped", reason)
    await _order(change, _ids(jobs, "running", "stopping"), "terminating", reason, "kill_at = NULL")


def _ids(jobs: Sequence[Record], *states: str) -> list[int]:
    return [job["id"] for job in jobs if job["state"] in states]


async def _order(change: Change, ids: list[int], state: str, reason: str, timers: str) -> None:
    if not ids:
        return
    for job in await change.db.fetch(
        f"UPDATE job SET state = $2, reason = $3, stop_at = NULL, {timers} "
        f"WHERE id = ANY ($1) RETURNING {_TOLD}",
        *(ids, state, reason),
    ):
        _tell(change, f"job.{state}", job, reason=reason)
        _wake_host(change, job)


async def give_up(change: Change, ids: list[int], reason: str) -> None:
    """Fault jobs whose runner will not say how they ended. They are never started again."""
    await change.db.execute("UPDATE job SET given_up = true WHERE id = ANY ($1)", ids)
    await end(change, ids, "faulted", reason)


async def end(
    change: Change,
    ids: list[int],
    state: FinalState,
    reason: str | None,
    *,
    exit_code: int | None = None,
    output: Raw | None = None,
) -> None:
    """`ids` are of unfinished jobs. Only a runner's report has an `output`, if only a null one."""
    if not ids:
        return
    jobs = await change.db.fetch(
        f"""
        WITH no_longer_pending AS (DELETE FROM pending WHERE id = ANY ($1))
        UPDATE job SET
            state = $2, reason = $3, exit_code = $4, output = $5, size = size + $6,
            reported = $5::json IS NOT NULL, ended_at = clock_timestamp(),
            program = NULL, stop_at = NULL, kill_at = NULL, alert_at = NULL
        WHERE id = ANY ($1) RETURNING {_TOLD}
        """,
        *(ids, state, reason, exit_code, output, len(output or b"")),
    )
    for job in jobs:
        finished = JobFinished(*_identity(job), state, reason, job["started_at"] is not None)
        change.emit(troubles.about(job), finished)
        _tell(change, "job.finished", job, state=state, reason=reason, exit_code=exit_code)
        change.wake(job_topic(job["id"]))
        _wake_host(change, job)
    never_started = (job for job in jobs if job["started_at"] is None)
    await troubles.clear_lateness(change, troubles.PENDING, never_started)
    await troubles.clear_lateness(change, troubles.RUNNING, jobs)
    if state == "faulted":
        await troubles.raise_faults(change, jobs)
    elif state == "successful":
        await troubles.clear_faults(change, jobs)
