"""Stopping, killing and alerting on jobs whose time has come."""

from workyard.contracts.events import STOP_AFTER_RAN_OUT
from workyard.job_allocator import transitions, troubles
from workyard.job_allocator.coordination import lock_jobs
from workyard.kit.changes import Change
from workyard.kit.service import Service

_JOBS_PER_ROUND = 1000


async def run_due_timers(service: Service) -> float | None:
    soonest = await service.db.fetchrow(
        "SELECT tenant_id, due_at - now() FROM job WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1"
    )
    if soonest is None:
        return None
    tenant_id, left = soonest
    if (seconds := float(left.total_seconds())) <= 0:
        async with service.change() as change:
            await lock_jobs(change, tenant_id)
            await _run(change, tenant_id)
    return seconds


async def _run(change: Change, tenant_id: int) -> None:
    jobs = await change.db.fetch(
        """
        SELECT id, tenant_id, folder_id, process, traceparent, state, started_at,
               CASE due_at WHEN alert_at THEN 'alert' WHEN stop_at THEN 'stop'
                   ELSE 'kill' END AS due
        FROM job WHERE due_at <= now() AND tenant_id = $1 ORDER BY due_at LIMIT $2
        """,
        tenant_id,
        _JOBS_PER_ROUND,
    )
    alerts, stops, kills = (
        [job for job in jobs if job["due"] == due] for due in ("alert", "stop", "kill")
    )
    await troubles.raise_lateness(change, alerts)
    await transitions.stop(change, stops, STOP_AFTER_RAN_OUT)
    await transitions.kill(change, kills, "It was asked to stop, and its kill_after ran out.")
