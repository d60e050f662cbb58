"""Starting and restarting jobs by request. No count strategy limits these."""

from asyncpg import Record

from workyard.contracts import documents, limits
from workyard.contracts.errors import ConflictError, TooLargeError
from workyard.contracts.jobs import Job, JobOptions, JobRestart, JobStart, Target
from workyard.contracts.models import Name, Page
from workyard.job_allocator import fleet_store, launches, plans, reading
from workyard.job_allocator.coordination import lock_launches
from workyard.job_allocator.plans import Launch, Runnable
from workyard.job_allocator.processes import processes
from workyard.kit.access import Call, Operator
from workyard.kit.changes import Change
from workyard.kit.routing import api_router
from workyard.kit.tracing import new_traceparent

routes = api_router("Jobs")


@routes.post("/processes/{name}/jobs", status_code=201)
async def start_jobs(call: Operator, name: Name, start: JobStart | None = None) -> Page[Job]:
    """Creates `count` jobs, for each pair if the target has pairs."""
    start = start or JobStart(arguments=documents.EMPTY_OBJECT)
    async with call.service.change() as change:
        await lock_launches(change, call.tenant.id)
        process = await processes.find(change.db, call, name)
        launch = _launch_for(call, process, start.request_id, (process["id"], start))
        ids = await _jobs_of_repeat(change, launch)
        if ids is None:
            ids = await _create(change, launch, process, start, start.count)
    return Page(items=await reading.show(call, ids))


@routes.post("/jobs/{id:id}/restart", status_code=201)
async def restart_job(call: Operator, id: int, restart: JobRestart | None = None) -> Job:
    """Creates a job with a finished one's arguments, target, priority and timers."""
    restart = restart or JobRestart()
    async with call.service.change() as change:
        await lock_launches(change, call.tenant.id)
        job = await reading.find(change.db, call, id, "FOR KEY SHARE")  # Retention must wait.
        process = await _process_to_restart(change, job)
        launch = _launch_for(call, process, restart.request_id, id)
        ids = await _jobs_of_repeat(change, launch)
        if ids is None:
            if job["succeeded_late"] and not restart.force:
                detail = (
                    f"Job {id} was given up, but its runner has since said that it succeeded. "
                    "To do its work a second time, restart it with force."
                )
                raise ConflictError("job_succeeded_late", detail)
            [old] = await change.db.fetch(
                "SELECT launch.*, priority, target_machine, target_account "
                "FROM job JOIN launch ON launch.id = launch_id WHERE job.id = $1",
                id,
            )
            # Without its trigger: it must not count as one of the trigger's jobs.
            launch.restart_of = id
            launch.queue, launch.scheduled_at = old["queue"], old["scheduled_at"]
            ids = await _create(change, launch, process, _options_of(old), 1)
    return await reading.show_one(call, ids[0])


async def _process_to_restart(change: Change, job: Record) -> Record:
    if job["ended_at"] is None:
        detail = f"Job {job['id']} is {job['state']}. Only a finished job can be restarted."
        raise ConflictError("job_not_finished", detail)
    process = await change.db.fetchrow("SELECT * FROM process WHERE id = $1", job["process_id"])
    if process is None:
        detail = f"Job {job['id']} cannot be restarted: process {job['process']!r} was deleted."
        raise ConflictError("process_deleted", detail)
    return process


def _options_of(old: Record) -> JobOptions:
    timers = {name: old[name].total_seconds() for name in launches.TIMER_OPTIONS if old[name]}
    target = Target(machine=old["target_machine"], account=old["target_account"])
    return JobOptions(arguments=old["arguments"], target=target, priority=old["priority"], **timers)


def _launch_for(call: Call, process: Record, request_id: str | None, content: object) -> Launch:
    about = call.about(process["name"], process["folder_id"])
    launch = Launch(about=about._replace(traceparent=about.traceparent or new_traceparent()))
    if request_id:
        launch.request = f"{call.caller.id} {request_id}"
        launch.request_digest = documents.digest(documents.encode(content))
    return launch


async def _jobs_of_repeat(change: Change, launch: Launch) -> list[int] | None:
    if launch.request is None:
        return None
    earlier = await change.db.fetchrow(
        "SELECT id, request_digest FROM launch WHERE request = $1 AND tenant_id = $2",
        *(launch.request, launch.about.tenant_id),
    )
    if earlier and earlier["request_digest"] != launch.request_digest:
        detail = "This request_id was used for a different start. Give each start its own."
        raise ConflictError("request_id_reused", detail)
    return await _jobs_of(change, earlier["id"]) if earlier else None


async def _create(
    change: Change, launch: Launch, process: Record, options: JobOptions, count: int
) -> list[int]:
    fleet = await fleet_store.fleet(change.db, launch.about.tenant_id)
    runnable = Runnable(*(process[name] for name in Runnable._fields))
    launch.plan = plans.plan(runnable, options, options.arguments, count, fleet)
    launch.counts = (count,) * len(launch.plan.signatures)
    if sum(launch.counts) * len(launch.plan.arguments) > limits.MESSAGE_BYTES:
        raise TooLargeError(
            "reply_too_large",
            "The arguments of all these jobs would take more than 16 MiB, which is the limit "
            "for a reply. Start fewer jobs at a time.",
        )
    [launch_id] = await launches.store(change, [launch], await launches.clock(change.db))
    return await _jobs_of(change, launch_id)


async def _jobs_of(change: Change, launch_id: int) -> list[int]:
    rows = await change.db.fetch("SELECT id FROM job WHERE launch_id = $1", launch_id)
    return [row["id"] for row in rows]
