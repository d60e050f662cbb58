"""Forgetting finished jobs, their launches and lost hosts after `history_retention`."""

from datetime import timedelta

from workyard.job_allocator import hosts
from workyard.job_allocator.coordination import lock_jobs
from workyard.kit.service import Service

_ROWS_PER_ROUND = 1000
_REPEATS_ARE_KNOWN_FOR = "interval '1 day'"

_OLD_JOBS = "SELECT id FROM job WHERE tenant_id = $1 AND ended_at < now() - $2::interval"
# However short the retention, a fire or a request that is repeated must not launch again.
_OLD_LAUNCHES = f"""
    SELECT id FROM launch
    WHERE tenant_id = $1 AND created_at < now() - $2::interval
      AND (fire_id IS NULL AND request IS NULL OR created_at < now() - {_REPEATS_ARE_KNOWN_FOR})
      AND (SELECT true FROM job WHERE launch_id = launch.id LIMIT 1) IS NULL
"""
_OLD_HOSTS = "host WHERE tenant_id = $1 AND lost AND seen_at < now() - $2::interval"


async def forget_history(service: Service) -> float | None:
    if service.config.hold:
        return None
    more = False
    for tenant in list(service.directory.tenants.values()):
        kept = timedelta(seconds=tenant.settings.history_retention)
        for table, old in (("job", _OLD_JOBS), ("launch", _OLD_LAUNCHES)):
            gone = await service.db.fetch(
                f"DELETE FROM {table} "
                f"WHERE id = ANY (ARRAY({old} LIMIT $3 FOR UPDATE SKIP LOCKED)) RETURNING id",
                *(tenant.id, kept, _ROWS_PER_ROUND),
            )
            more |= len(gone) == _ROWS_PER_ROUND
        await _forget_hosts(service, tenant.id, kept)
    return 0 if more else None


async def _forget_hosts(service: Service, tenant_id: int, kept: timedelta) -> None:
    if await service.db.fetchval(f"SELECT true FROM {_OLD_HOSTS} LIMIT 1", tenant_id, kept):
        async with service.change() as change:
            await lock_jobs(change, tenant_id)
            gone = await change.db.fetch(f"DELETE FROM {_OLD_HOSTS} RETURNING *", tenant_id, kept)
            for host in gone:
                await hosts.clear_alert(change, host)
