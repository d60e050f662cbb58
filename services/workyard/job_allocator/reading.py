"""Finding jobs, and showing them to a caller."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate

from asyncpg import Record

from workyard.contracts import limits
from workyard.contracts.documents import NULL
from workyard.contracts.errors import not_found
from workyard.contracts.jobs import Job, Pair
from workyard.job_allocator import fleet_store
from workyard.job_allocator.coordination import job_topic
from workyard.job_allocator.fleet import Need
from workyard.kit import long_polls
from workyard.kit.access import Call
from workyard.kit.database import Reader

_ON_HOLD = "It waits because Workyard is on hold: WORKYARD_HOLD is set."
_AS_STORED = (
    *("id", "process", "state", "priority", "restart_of", "trigger", "scheduled_at", "host"),
    *("created_at", "started_at", "ended_at", "exit_code", "arguments", "trigger_id"),
)


def fitting_one_reply(sizes: Iterable[int]) -> int:
    """How many of these jobs' documents to send at once. The rest is room for other fields."""
    return sum(total <= limits.MESSAGE_BYTES // 2 for total in accumulate(sizes))


async def find(db: Reader, call: Call, id: int, locking: str = "") -> Record:
    job = await db.fetchrow(
        f"""
        SELECT id, tenant_id, folder_id, process, process_id, traceparent, state, reason,
               ended_at, connection, given_up, succeeded_late, reported, log_end, log_bytes
        FROM job WHERE id = $1 {locking}
        """,
        id,
    )
    if job is None or job["tenant_id"] != call.tenant.id or not call.reaches(job["folder_id"]):
        raise not_found("job", id)
    return job


async def watch(call: Call, id: int, wait: float, *, until: Callable[[Record], bool]) -> Record:
    """Find the job, but give it `wait` seconds to end or to meet the condition."""
    job = await find(call.service.db, call, id)
    if wait:
        await call.request.body()  # Or its empty body would be taken for the caller leaving.
        async with long_polls.attempts(call, job_topic(id), wait) as attempts:
            async for _ in attempts:
                job = await find(call.service.db, call, id)
                if job["ended_at"] or until(job):
                    break
    return job


async def show_one(call: Call, id: int) -> Job:
    """For a job that `find` has let the caller see."""
    for job in await show(call, [id]):
        return job
    raise not_found("job", id)


async def show(call: Call, ids: Sequence[int]) -> list[Job]:
    rows = await call.service.db.fetch(
        """
        SELECT job.*, arguments, scheduled_at, restart_of,
               (SELECT runtime FROM pending WHERE id = job.id) AS needed_runtime
        FROM job, LATERAL (SELECT * FROM launch WHERE id = launch_id LIMIT 1) AS launch
        WHERE job.id = ANY ($1) ORDER BY job.id
        """,
        ids,
    )
    folders = {each: await call.folder_name(each) for each in {row["folder_id"] for row in rows}}
    explain = await _explainer(call) if any(row["needed_runtime"] for row in rows) else None
    jobs = []
    for row in rows:
        machine, account, reason = row["target_machine"], row["target_account"], row["reason"]
        if explain and row["needed_runtime"]:
            reason = explain(Need(row["folder_id"], row["needed_runtime"], machine, account))
        jobs.append(
            Job.model_construct(
                **{name: row[name] for name in _AS_STORED},
                folder=folders[row["folder_id"]],
                reason=reason,
                target=Pair.model_construct(account=account, machine=machine),
                machine=row["machine"] or machine,
                account=row["account"] or account,
                output=row["output"] or NULL,
            )
        )
    return jobs


async def _explainer(call: Call) -> Callable[[Need], str]:
    """What a pending job waits for is worked out when asked, so it is never out of date."""
    if call.service.config.hold:
        return lambda _need: _ON_HOLD
    fleet = await fleet_store.fleet(call.service.db, call.tenant.id)
    listeners = await fleet_store.listeners(call.service.db, call.tenant.id)
    return cache(lambda need: fleet.waiting_for(need, listeners))
