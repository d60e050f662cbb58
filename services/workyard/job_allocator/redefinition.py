"""What a change of a process, machine or account means for triggers and pending jobs."""

from typing import Literal

from asyncpg import Record

from workyard.contracts.errors import InvalidError
from workyard.contracts.internal import Thing
from workyard.job_allocator import fleet_store, transitions
from workyard.job_allocator.coordination import host_topic
from workyard.job_allocator.fleet import Need
from workyard.kit import uses
from workyard.kit.access import Call
from workyard.kit.changes import Change


async def refuse_if_triggers_use(
    call: Call, kind: Literal["process", "machine", "account"], row: Record
) -> None:
    thing = Thing(kind=kind, tenant_id=call.tenant.id, folder_id=row["folder_id"], name=row["name"])
    await uses.refuse_if_used(call.service, thing, uses.TRIGGER_SERVICES)


async def reconsider(change: Change, tenant_id: int) -> None:
    """Stop the pending jobs whose target would now be refused, and let runners look again."""
    fleet = await fleet_store.fleet(change.db, tenant_id)
    for *need, ids in await change.db.fetch(
        """
        SELECT folder_id, runtime, target_machine, target_account, ids
        FROM (SELECT folder_id, runtime, array_agg(id) AS ids FROM pending
              WHERE tenant_id = $1 AND (machine_id, account_id) <> (0, 0)
              GROUP BY runtime, machine_id, account_id, folder_id) AS lane,
        LATERAL (SELECT target_machine, target_account FROM job WHERE id = ids[1]) AS target
        """,
        tenant_id,
    ):
        try:
            fleet.place(Need(*need))
        except InvalidError as error:
            reason = f"Its target can no longer run it. {error.detail}"
            await transitions.end(change, ids, "stopped", reason)
    for host in await change.db.fetch(
        "SELECT name_key FROM host WHERE tenant_id = $1 AND NOT lost", tenant_id
    ):
        change.wake(host_topic(tenant_id, host["name_key"]))
