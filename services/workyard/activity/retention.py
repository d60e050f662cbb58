"""What activity forgets. Audit entries are kept."""

from workyard.kit import history
from workyard.kit.service import Service

_REPEATS_ARE_KNOWN_FOR = "interval '1 day'"


async def forget_history(service: Service) -> None:
    await history.forget(service, "alert", "resolved_at")
    await history.forget(service, "delivery", "created_at")
    for table in ("counted_event", "all_clear"):
        await service.db.fetchval(
            f"DELETE FROM {table} WHERE time < now() - {_REPEATS_ARE_KNOWN_FOR}"
        )
