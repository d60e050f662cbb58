"""The background work that both trigger services do."""

from workyard.kit import loops
from workyard.kit.database import columns
from workyard.kit.service import Service
from workyard.triggers import deadlines, fires
from workyard.triggers.kind import DEADLINES, Kind

_FORGOTTEN_AT_ONCE = 5000

# A plan made while the tables were empty would scan them whole when thousands of fires come.
SESSION = frozendict({"plan_cache_mode": "force_custom_plan"})


def loops_for(kind: Kind) -> list[loops.Loop]:
    async def meet_deadlines(service: Service) -> float | None:
        return await deadlines.meet(kind, service)

    return [
        loops.timer(DEADLINES, meet_deadlines),
        loops.reconciler(fires.resend_unanswered),
        loops.cleanup(forget_old_history),
    ]


async def seconds_until_due(service: Service, table: str, condition: str = "true") -> float | None:
    seconds: float | None = await service.db.fetchval(
        f"""
        SELECT extract(epoch FROM due_at - clock_timestamp())::float8 FROM {table}
        WHERE due_at IS NOT NULL AND {condition} ORDER BY due_at LIMIT 1
        """
    )
    return seconds


async def forget_old_history(service: Service) -> float | None:
    tenants = service.directory.tenants.values()
    retentions = columns([(each.id, each.settings.history_retention) for each in tenants], 2)
    more = False
    for table, finished in (("fire", "outcome IS NOT NULL"), ("faulted_job", "true")):
        forgotten = await service.db.fetch(
            f"""
            DELETE FROM {table} WHERE id = ANY (ARRAY(
                SELECT old.id
                FROM unnest($1::bigint[], $2::float8[]) AS tenant (id, retention), LATERAL (
                    SELECT id FROM {table} WHERE tenant_id = tenant.id AND {finished}
                      AND created_at < now() - make_interval(secs => retention)
                    LIMIT $3 FOR UPDATE SKIP LOCKED) AS old
                LIMIT $3))
            RETURNING id
            """,
            *retentions,
            _FORGOTTEN_AT_ONCE,
        )
        more |= len(forgotten) == _FORGOTTEN_AT_ONCE
    return 0 if more else None
