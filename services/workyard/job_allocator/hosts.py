"""The runners of a machine, as the table `host` has them."""

from datetime import datetime

from asyncpg import Record

from workyard.contracts.jobs import Host
from workyard.contracts.models import ListQuery, Page
from workyard.kit import listing
from workyard.kit.access import Call
from workyard.kit.changes import WHOLE_TENANT, About, Change
from workyard.kit.database import Reader
from workyard.kit.filtering import by_name, columns

RUNNER_LOST = "runner_lost"

_ITS_JOBS = """
    SELECT id, folder_id FROM job
    WHERE host_key = host.name_key AND ended_at IS NULL AND host_id = host.id
"""
IS_IDLE = f"NOT EXISTS ({_ITS_JOBS})"


def about(host: Record) -> About:
    return About(host["tenant_id"], WHOLE_TENANT, host["machine"])


def tell(change: Change, event: str, host: Record, **fields: object) -> None:
    where = {"machine": host["machine"], "host": host["name"], "account": host["account"]}
    change.log(event, about(host), **where, **fields)


async def jobs_of(db: Reader, host: Record) -> list[Record]:
    return await db.fetch(
        f"SELECT job.* FROM host, LATERAL ({_ITS_JOBS}) AS job WHERE host.id = $1", host["id"]
    )


async def page(call: Call, machine: Record, query: ListQuery) -> Page[Host]:
    found = await listing.find(
        call.service.db,
        f"""
        SELECT * FROM (
            SELECT *, ARRAY(SELECT folder_id FROM ({_ITS_JOBS}) AS job) AS job_folders
            FROM host WHERE NOT lost AND NOT (draining AND {IS_IDLE})) AS connected
        """,
        {"tenant_id": call.tenant.id, "machine_key": machine["name_key"]},
        query,
        columns(id=int, name=by_name("name_key"), seen_at=datetime, draining=bool),
    )
    hosts = [
        Host(
            **{name: row[name] for name in Host.model_fields.keys() - {"running"}},
            running=sum(map(call.reaches, row["job_folders"])),
        )
        for row in found.rows
    ]
    return found.page(hosts)


async def extend_patience(change: Change, machine: Record) -> None:
    """A longer `lost_after` counts at once, and a shorter one from each runner's next poll."""
    await change.db.execute(
        "UPDATE host SET lost_after = $3 "
        "WHERE tenant_id = $1 AND machine_key = $2 AND lost_after < $3",
        *(machine["tenant_id"], machine["name_key"], machine["lost_after"]),
    )


async def dismiss(change: Change, machine: Record) -> None:
    """Forget a deleted machine's hosts, except those that still have jobs to report on."""
    gone = await change.db.fetch(
        f"DELETE FROM host WHERE tenant_id = $1 AND machine_key = $2 AND {IS_IDLE} RETURNING *",
        *(machine["tenant_id"], machine["name_key"]),
    )
    if lost := [host for host in gone if host["lost"]]:
        await clear_alert(change, lost[0])


async def clear_alert(change: Change, host: Record) -> None:
    """This host is no longer lost. The machine's alert clears if no other is."""
    if not await change.db.fetchval(
        "SELECT true FROM host WHERE tenant_id = $1 AND machine_key = $2 AND lost LIMIT 1",
        *(host["tenant_id"], host["machine_key"]),
    ):
        change.clear_alert(about(host), RUNNER_LOST)
