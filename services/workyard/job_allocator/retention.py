"""Forgetting finished jobs, their launches and lost hosts after `history_retention`."""

from datetime import timedelta

from workyard.job_allocator import hosts
from workyard.job_allocator.coordination import lock_jobs
from workyard.kit import history
from workyard.kit.service import Service

# However short the retention, a fire or a request that is repeated must not launch again.
_LAUNCH_IS_OVER = """
    (fire_id IS NULL AND request IS NULL OR created_at < now() - interval '1 day')
    AND (SELECT true FROM job WHERE launch_id = launch.id LIMIT 1) IS NULL
"""
_OLD_HOSTS = "host WHERE tenant_id = $1 AND lost AND seen_at < now() - $2::interval"


async def forget_history(service: Service) -> None:
    if service.config.hold:
        return
    await history.forget(service, "job", "ended_at")
    await history.forget(service, "launch", "created_at", _LAUNCH_IS_OVER)
    for tenant in list(service.directory.tenants.values()):
        await _forget_hosts(
            service, tenant.id, timedelta(seconds=tenant.settings.history_retention)
        )


async def _forget_hosts(service: Service, tenant_id: int, kept: timedelta) -> None:
    if await service.db.fetchval(f"SELECT true FROM {_OLD_HOSTS} LIMIT 1", tenant_id, kept):
        async with service.change() as change:
            await lock_jobs(change, tenant_id)
            gone = await change.db.fetch(f"DELETE FROM {_OLD_HOSTS} RETURNING *", tenant_id, kept)
            for host in gone:
                await hosts.clear_alert(change, host)
