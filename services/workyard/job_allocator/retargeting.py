"""Stopping the pending jobs that a trigger made for a process or target that it has left."""

from asyncpg import Record

from workyard.contracts import documents
from workyard.contracts.events import Envelope, TriggerRetargeted
from workyard.contracts.values import name_key
from workyard.job_allocator import transitions
from workyard.job_allocator.coordination import lock_definitions
from workyard.kit.service import Service

type _Place = tuple[str | None, str | None]


async def retargeted(service: Service, events: list[Envelope]) -> None:
    for event in events:
        new = documents.decode(event.data, TriggerRetargeted)
        places = _places_that_reach(new.targets)
        async with service.change() as change:
            await lock_definitions(change, event.tenant_id)
            groups = await change.db.fetch(
                """
                SELECT process_key, target_machine, target_account, array_agg(id) AS ids FROM job
                WHERE trigger_id = $1 AND ended_at IS NULL AND state = 'pending'
                  AND tenant_id = $2 AND created_at < $3
                GROUP BY 1, 2, 3
                """,
                *(new.trigger_id, event.tenant_id, new.at),
            )
            ids = [job for jobs in groups if not _suits(jobs, new, places) for job in jobs["ids"]]
            reason = "Its trigger was given another process or target."
            await transitions.end(change, ids, "stopped", reason)


def _keys(machine: str | None, account: str | None) -> _Place:
    return machine and name_key(machine), account and name_key(account)


def _places_that_reach(targets: list[_Place]) -> set[_Place]:
    """Whoever can run a job for one of these targets can also run one that asks for less."""
    return {
        _keys(some_machine, some_account)
        for machine, account in targets
        for some_machine in (machine, None)
        for some_account in (account, None)
    }


def _suits(jobs: Record, new: TriggerRetargeted, places: set[_Place]) -> bool:
    place = _keys(jobs["target_machine"], jobs["target_account"])
    return jobs["process_key"] == name_key(new.process) and place in places
