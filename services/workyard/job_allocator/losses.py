"""Noticing runners that have gone silent, and never blaming one for Workyard's own outage."""

from datetime import timedelta

from asyncpg import Record

from workyard.contracts.runners import LONGEST_RETRY_SECONDS
from workyard.contracts.values import counted
from workyard.job_allocator import hosts, transitions
from workyard.job_allocator.coordination import lock_jobs
from workyard.kit.changes import Change
from workyard.kit.service import Service

POLLS_PER_LOST_AFTER = 3
_DIRECTORY_POLLS_TO_NOTICE_AN_OUTAGE = 3

# The second term matters for a `lost_after` of seconds: an outage too short to be noticed must
# not use it up. The third lets runners reconnect after an outage that was noticed.
_LOST_AT = f"""
    greatest(seen_at + lost_after,
             seen_at + lost_after / {POLLS_PER_LOST_AFTER} + $2,
             $1::timestamptz + greatest(least(lost_after, $3), $4))
"""


async def lose_silent_hosts(service: Service) -> float | None:
    config = service.config
    if (steady_since := await service.directory.steady_since(service.db)) is None:
        return config.directory_interval
    blip = _DIRECTORY_POLLS_TO_NOTICE_AN_OUTAGE * config.directory_interval + LONGEST_RETRY_SECONDS
    periods = (blip, config.outage_grace, blip + LONGEST_RETRY_SECONDS)
    arguments = (steady_since, *(timedelta(seconds=seconds) for seconds in periods))
    soonest = await service.db.fetchrow(
        f"SELECT tenant_id, {_LOST_AT} AS lost_at, now() FROM host WHERE NOT lost "
        "ORDER BY lost_at LIMIT 1",
        *arguments,
    )
    if soonest is None:
        return None
    tenant_id, lost_at, now = soonest
    if lost_at > now:
        return float((lost_at - now).total_seconds())
    async with service.change() as change:
        await lock_jobs(change, tenant_id)
        # An outage may have come while this waited for the lock.
        if await service.directory.steady_since(change.db) == steady_since:
            for host in await change.db.fetch(
                f"""
                UPDATE host SET lost = true WHERE tenant_id = $5 AND NOT lost AND {_LOST_AT} <= $6
                RETURNING *, EXISTS (SELECT FROM machine WHERE tenant_id = $5 AND folder_id = 0
                                     AND name_key = machine_key) AS has_machine
                """,
                *(*arguments, tenant_id, now),
            ):
                await _lose(change, host)
    return 0


async def _lose(change: Change, host: Record) -> None:
    ids = [job["id"] for job in await hosts.jobs_of(change.db, host)]
    if not ids and (host["draining"] or not host["has_machine"]):
        await change.db.execute("DELETE FROM host WHERE id = $1", host["id"])
        hosts.tell(change, "host.left", host)
        return
    silence = f"The runner on host {host['name']!r} was silent for longer than lost_after"
    await transitions.give_up(change, ids, f"{silence}. The job may have done some of its work.")
    message = f"{silence}, and had {counted(len(ids), 'job')}."
    change.alert(hosts.about(host), hosts.RUNNER_LOST, "error", message)
    hosts.tell(change, "host.lost", host, level="warning", job_ids=ids)
