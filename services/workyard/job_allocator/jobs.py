"""Listing, following, stopping and killing jobs."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from workyard.contracts.jobs import Job, JobQuery, JobState, Wait
from workyard.contracts.models import Page
from workyard.job_allocator import reading, transitions
from workyard.job_allocator.coordination import lock_jobs
from workyard.kit import listing
from workyard.kit.access import Operator, Viewer
from workyard.kit.filtering import by_name, columns
from workyard.kit.routing import api_router

routes = api_router("Jobs")

_SEARCHABLE = columns(
    id=int,
    process=by_name("process_key"),
    trigger=by_name("trigger_key"),
    trigger_id=int,
    state=JobState,
    priority=int,
    host=by_name("host_key"),
    exit_code=int,
    created_at=datetime,
    started_at=datetime,
    ended_at=datetime,
)


@routes.get("/jobs")
async def list_jobs(call: Viewer, query: Annotated[JobQuery, Query()]) -> Page[Job]:
    """A page of jobs with large arguments or outputs may hold fewer than `limit`."""
    found = await listing.find(
        call.service.db,
        "SELECT id, size FROM job",
        {
            "tenant_id": call.tenant.id,
            "folder_id": call.folder.id,
            "process_key": query.process,
            "trigger_key": query.trigger,
            "state": query.state,
            "created_at >=": query.since,
            "created_at <": query.until,
        },
        query,
        _SEARCHABLE,
        newest_first=query.order == "newest",
    )
    found = found.first(reading.fitting_one_reply(row["size"] for row in found.rows))
    ids = [row["id"] for row in found.rows]
    jobs = {job.id: job for job in await reading.show(call, ids)}
    return found.page(jobs[each] for each in ids if each in jobs)


@routes.get("/jobs/{id:id}")
async def get_job(call: Viewer, id: int, wait: Wait = 0) -> Job:
    """With `wait`, the reply comes when the job has ended, or after that many seconds."""
    await reading.watch(call, id, wait, until=lambda _job: False)
    return await reading.show_one(call, id)


@routes.post("/jobs/{id:id}/stop")
async def stop_job(call: Operator, id: int) -> Job:
    """Asks the job to stop. A pending job is stopped at once, and a finished one is unchanged."""
    async with call.service.change() as change:
        await lock_jobs(change, call.tenant.id)
        job = await reading.find(change.db, call, id)
        await transitions.stop(change, [job], f"{call.caller.user} stopped it.")
    return await reading.show_one(call, id)


@routes.post("/jobs/{id:id}/kill")
async def kill_job(call: Operator, id: int) -> Job:
    """Ends the job's whole process tree. A finished job is unchanged."""
    async with call.service.change() as change:
        await lock_jobs(change, call.tenant.id)
        job = await reading.find(change.db, call, id)
        await transitions.kill(change, [job], f"{call.caller.user} killed it.")
    return await reading.show_one(call, id)
