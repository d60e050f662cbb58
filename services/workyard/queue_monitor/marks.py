"""Marking triggers as due. Events only ring the bell: the evaluation reads the true counts."""

from collections.abc import Mapping

from workyard.contracts.events import STOP_AFTER_RAN_OUT, Envelope
from workyard.contracts.values import name_key
from workyard.kit import loops
from workyard.kit.changes import Change
from workyard.kit.database import columns
from workyard.kit.service import RECONCILE, Service
from workyard.triggers.kind import DUE
from workyard.triggers.outcomes import JobEnd

_MARK = """
    WITH marked AS MATERIALIZED (
        SELECT trigger.id, cause.traceparent FROM queue_trigger AS trigger JOIN {causes}
        WHERE enabled ORDER BY trigger.id FOR NO KEY UPDATE OF trigger
    )
    UPDATE queue_trigger AS trigger SET
        marks = marks + 1,
        due_at = least(due_at, now()),
        traceparent = coalesce(trigger.traceparent, marked.traceparent)
    FROM marked WHERE trigger.id = marked.id RETURNING trigger.id
"""


async def mark(change: Change, traceparents: Mapping[int, str | None]) -> bool:
    """Mark the enabled triggers among those with these ids. Return whether there were any."""
    causes = "unnest($1::bigint[], $2::text[]) AS cause (id, traceparent) USING (id)"
    rows = columns(list(traceparents.items()), 2)
    if marked := await change.db.fetch(_MARK.format(causes=causes), *rows):
        change.wake(DUE)
    return bool(marked)


async def items_came(service: Service, events: list[Envelope]) -> None:
    first: dict[tuple[int, int, str], str] = {}
    for event in sorted(events, key=lambda event: event.time):
        queue = event.tenant_id, event.folder_id, name_key(event.subject)
        first.setdefault(queue, event.traceparent)
    causes = """
        unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[])
        AS cause (tenant_id, folder_id, queue_key, traceparent)
        USING (tenant_id, folder_id, queue_key)
    """
    rows = [(*queue, traceparent) for queue, traceparent in first.items()]
    if await service.db.fetch(_MARK.format(causes=causes), *columns(rows, 4)):
        service.wakeups.ring_here(DUE)  # Other replicas would only do the same work again.


async def jobs_ended(service: Service, ends: list[JobEnd]) -> None:
    if not ends:
        return
    # A pending job that a person or an edit stopped says nothing about how the next will fare.
    telling = [
        (job.job_id, job.trigger_id, job.state, event.time)
        for event, job in ends
        if job.started or job.reason == STOP_AFTER_RAN_OUT
    ]
    causes = {job.trigger_id or 0: event.traceparent for event, job in reversed(ends)}
    async with service.change() as change:
        if not await mark(change, causes):
            return
        await change.db.execute(
            """
            INSERT INTO ended_job (id, trigger_id, state, ended_at)
            SELECT job.* FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::timestamptz[])
                AS job (id, trigger_id, state, ended_at)
            JOIN queue_trigger ON queue_trigger.id = job.trigger_id
            WHERE enabled AND ended_at > updated_at ON CONFLICT DO NOTHING
            """,
            *columns(telling, 4),
        )


async def forget_ended_jobs(service: Service) -> None:
    """Repeats of an event come soon after it, if they come."""
    tenants = service.directory.tenants.values()
    await service.db.fetchval(
        """
        DELETE FROM ended_job USING queue_trigger, unnest($1::bigint[], $2::float8[])
            AS tenant (id, retention)
        WHERE queue_trigger.id = trigger_id AND tenant.id = tenant_id AND judged
          AND ended_at < now() - make_interval(secs => least(retention, 3600))
        """,
        *columns([(each.id, each.settings.history_retention) for each in tenants], 2),
    )


async def recheck_after_gaps(service: Service) -> None:
    """Look at every trigger at start, after a reconnect, and when the recheck interval changes."""
    seen: dict[int, tuple[int, float]] = {}

    async def mark_tenants(service: Service) -> None:
        current = {
            tenant.id: (service.subscriptions, tenant.settings.queue_recheck_interval)
            for tenant in service.directory.tenants.values()
        }
        if stale := [tenant for tenant, state in current.items() if seen.get(tenant) != state]:
            causes = "(SELECT unnest($1::bigint[]), NULL) AS cause (tenant_id, traceparent)"
            await service.db.fetch(_MARK.format(causes=f"{causes} USING (tenant_id)"), stale)
            service.wakeups.ring_here(DUE)
        seen.update(current)

    await loops.timer(RECONCILE, mark_tenants)(service)
