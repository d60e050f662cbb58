"""When a job ends, its key stops working and what it still holds is abandoned."""

import time
from functools import cache

from workyard.contracts.documents import decode
from workyard.contracts.errors import UnauthorizedError
from workyard.contracts.events import Envelope, JobFinished
from workyard.contracts.internal import JobIds, JobResults
from workyard.contracts.values import DAY
from workyard.item_state import expiry
from workyard.kit import database
from workyard.kit.access import AskedByPeer
from workyard.kit.keys import Caller
from workyard.kit.routing import internal_router
from workyard.kit.service import Service

internal = internal_router("item-state")

REMEMBERED_SECONDS = 2 * DAY
_LOCKS_AT_ONCE = 500


def job_ended() -> UnauthorizedError:
    return UnauthorizedError("job_ended", "This key belongs to a job that has ended.")


@cache
def _admitted(_service: Service) -> set[int]:
    """The jobs that have called this replica, until job-allocator says that they have ended."""
    return set()


async def admit(service: Service, caller: Caller) -> None:
    if caller.job_id is None:
        return
    if await service.db.fetchval("SELECT true FROM ended_job WHERE id = $1", caller.job_id):
        raise job_ended()
    if caller.job_id not in _admitted(service):
        end_may_be_forgotten = (caller.job_started or 0) < time.time() - REMEMBERED_SECONDS / 2
        if end_may_be_forgotten and await _ask_which_ended(service, [caller.job_id]):
            raise job_ended()
        _admitted(service).add(caller.job_id)


async def finished(service: Service, events: list[Envelope]) -> None:
    jobs = ((decode(event.data, JobFinished), event.traceparent) for event in events)
    await _end(service, {job.job_id: traceparent for job, traceparent in jobs if job.started})


async def check_jobs(service: Service) -> None:
    """A `JobFinished` can be lost, so ask about every job that could still matter."""
    rows = await service.db.fetch("SELECT DISTINCT job_id FROM running WHERE job_id IS NOT NULL")
    if ids := _admitted(service) | {row["job_id"] for row in rows}:
        await _end(service, dict.fromkeys(await _ask_which_ended(service, list(ids))))


async def _ask_which_ended(service: Service, ids: list[int]) -> list[int]:
    reply = await service.peers.read("job-allocator", "/ended", JobIds(ids=ids))
    return JobIds.model_validate_json(reply).ids


async def _end(service: Service, traces: dict[int, str | None]) -> None:
    ids = sorted(traces)
    for start in range(0, len(ids), _LOCKS_AT_ONCE):
        some = ids[start : start + _LOCKS_AT_ONCE]
        async with service.db.transaction() as db:
            # Waits for the jobs' claims that are under way. Later ones find the row.
            await database.lock(db, *(f"job {job_id}" for job_id in some))
            await db.execute(
                "INSERT INTO ended_job SELECT unnest($1::bigint[]) ON CONFLICT DO NOTHING", some
            )
        _admitted(service).difference_update(some)
        holders = "SELECT DISTINCT job_id FROM running WHERE job_id = ANY ($1)"
        for (job_id,) in await service.db.fetch(holders, some):
            reason = f"Job {job_id} ended while it held the item."
            while await expiry.abandon(service, reason, traces[job_id], "job_id = $1", job_id):
                pass


@internal.get("/jobs/{id:id}/results")
async def read_job_results(service: AskedByPeer, id: int, queue_id: int) -> JobResults:
    rows = await service.db.fetch(
        "SELECT fact FROM job_fact WHERE job_id = $1 AND queue_id = $2", id, queue_id
    )
    facts = {row["fact"] for row in rows}
    return JobResults(had_result="had_result" in facts, found_nothing="found_nothing" in facts)
