"""What other services ask about jobs."""

from workyard.contracts.internal import JobIds, Thing, UnfinishedJobs
from workyard.kit import uses
from workyard.kit.access import AskedByPeer
from workyard.kit.routing import internal_router
from workyard.kit.service import Service

routes = internal_router("job-allocator")


@routes.post("/ended")
async def pick_ended(service: AskedByPeer, asked: JobIds) -> JobIds:
    """A job that is unknown has ended too: its history has been forgotten."""
    rows = await service.db.fetch("SELECT id, ended_at FROM job WHERE id = ANY ($1)", asked.ids)
    unfinished = {row["id"] for row in rows if row["ended_at"] is None}
    return JobIds(ids=[job_id for job_id in asked.ids if job_id not in unfinished])


@routes.get("/triggers/{id:id}/unfinished")
async def count_unfinished(service: AskedByPeer, id: int) -> UnfinishedJobs:
    statement = "SELECT count(*) FROM job WHERE trigger_id = $1 AND ended_at IS NULL"
    return UnfinishedJobs(await service.db.fetchval(statement, id))


async def find_uses(service: Service, thing: Thing) -> list[str]:
    if thing.kind != "folder":
        return []
    found = await uses.in_folder(service, thing, "process")
    limited = "WHERE tenant_id = $1 AND $2 = ANY (folder_ids)"
    for kind, name in await service.db.fetch(
        f"""
        SELECT 'machine', name FROM machine {limited}
        UNION ALL SELECT 'account', name FROM account {limited}
        UNION ALL SELECT 'a running job of process', process FROM job
            WHERE folder_id = $2 AND state IN ('running', 'stopping', 'terminating')
        LIMIT $3
        """,
        *(thing.tenant_id, thing.folder_id, uses.NAMED + 1),
    ):
        found.append(f"{kind} {name!r}")
    return found
