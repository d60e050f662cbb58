"""What a runner says about a job: its log, and how it ended."""

from typing import Annotated

from asyncpg import Record
from fastapi import Query

from workyard.contracts import limits
from workyard.contracts.documents import NULL
from workyard.contracts.errors import ConflictError, TooLargeError
from workyard.contracts.jobs import JobLog, Wait
from workyard.contracts.runners import JobEnd, LogChunk
from workyard.job_allocator import reading, transitions, troubles
from workyard.job_allocator.coordination import job_topic, lock_jobs
from workyard.job_allocator.polls import Runner
from workyard.kit.access import Viewer
from workyard.kit.changes import Change
from workyard.kit.routing import api_router

routes = api_router("Jobs")


def _not_held(job: Record) -> ConflictError:
    detail = f"Job {job['id']} is {job['state']}, and this runner does not hold it. End it."
    return ConflictError("job_not_held", detail)


@routes.post("/jobs/{id:id}/finish")
async def finish_job(call: Runner, id: int, end: JobEnd) -> None:
    async with call.service.change() as change:
        await lock_jobs(change, call.tenant.id)
        job = await reading.find(change.db, call, id)
        if job["connection"] != end.connection:
            raise _not_held(job)
        if job["ended_at"] is None:
            # For a stopped job, who asked matters more than how its program went.
            reason = job["reason"] if end.state == "stopped" and job["reason"] else end.reason
            sent = await change.db.fetchval("SELECT output FROM job WHERE id = $1 FOR UPDATE", id)
            output = sent if sent and end.output == NULL else end.output
            await transitions.end(
                change, [id], end.state, reason, exit_code=end.exit_code, output=output
            )
        elif not job["reported"]:
            await _note_late_end(change, job, end)
    if job["given_up"]:
        raise _not_held(job)


async def _note_late_end(change: Change, job: Record, end: JobEnd) -> None:
    """The job stays faulted, but whoever would restart it must learn that its work was done."""
    reason = job["reason"]
    if end.state == "successful":
        reason += " Its runner came back and said that it had succeeded."
        message = f"Job {job['id']} was given up, but it had succeeded. Do not restart it."
        change.alert(troubles.about(job), "job_succeeded_late", "warning", message)
    await change.db.execute(
        "UPDATE job SET reported = true, reason = $2, exit_code = $3, output = $4, "
        "size = size + $5, succeeded_late = $6 WHERE id = $1",
        *(job["id"], reason, end.exit_code, end.output, len(end.output), end.state == "successful"),
    )
    change.log("job.reported_late", troubles.about(job), job_id=job["id"], state=end.state)


@routes.post("/jobs/{id:id}/log")
async def add_to_log(call: Runner, id: int, chunk: LogChunk) -> None:
    async with call.service.change() as change:
        job = await reading.find(change.db, call, id, "FOR NO KEY UPDATE")
        if job["connection"] != chunk.connection or job["ended_at"]:
            raise _not_held(job)
        known = max(0, job["log_end"] - chunk.offset)
        if not (text := chunk.text[known:].replace("\0", "\N{REPLACEMENT CHARACTER}")):
            return
        size = job["log_bytes"] + len(text.encode())
        if size > limits.JOB_LOG_BYTES:
            raise TooLargeError("log_too_large", "A job's log holds 4 MiB, which is the limit.")
        await change.db.execute(
            """
            WITH longer AS (UPDATE job SET log_end = $2, log_bytes = $4 WHERE id = $1)
            INSERT INTO job_log (job_id, ends_at, text) VALUES ($1, $2, $3)
            """,
            *(id, chunk.offset + len(chunk.text), text, size),
        )
        change.wake(job_topic(id))


@routes.get("/jobs/{id:id}/log")
async def get_log(
    call: Viewer, id: int, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0, wait: Wait = 0
) -> JobLog:
    """With `wait`, the reply comes when there is text after `offset` or the job has ended."""
    job = await reading.watch(call, id, wait, until=lambda job: job["log_end"] > offset)
    text = await call.service.db.fetchval(
        """
        SELECT string_agg(right(text, ends_at - $2), '' ORDER BY ends_at) FROM job_log
        WHERE job_id = $1 AND ends_at > $2 AND ends_at <= $3
        """,
        *(id, offset, job["log_end"]),
    )
    return JobLog(text=text or "", next=max(offset, job["log_end"]), complete=bool(job["ended_at"]))
