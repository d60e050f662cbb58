"""The background work that both trigger services do."""

from workyard.kit import history, loops
from workyard.kit.service import Service
from workyard.triggers import deadlines, fires
from workyard.triggers.kind import DEADLINES, Kind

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


async def forget_old_history(service: Service) -> None:
    await history.forget(service, "fire", "created_at", "outcome IS NOT NULL")
    await history.forget(service, "faulted_job", "created_at")
