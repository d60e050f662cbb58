"""Keeping a message that cannot be accepted, so that it blocks nothing and is not lost."""

from workyard.contracts.errors import WorkyardError
from workyard.contracts.values import storable
from workyard.kit.changes import WHOLE_TENANT, About
from workyard.kit.inbox import Delivery
from workyard.kit.outages import patiently
from workyard.kit.service import Service
from workyard.kit.tracing import new_traceparent


async def keep(
    service: Service,
    tenant_id: int | None,
    delivery: Delivery,
    error: Exception,
    *,
    is_event: bool = False,
) -> None:
    if isinstance(error, WorkyardError):
        code, reason = error.code, storable(error.detail)
    else:
        service.log.error("message.failed", exc_info=error)
        code = "internal_error"
        reason = f"{service.name} failed on it ({type(error).__name__}). Its log says where."
    traceparent = delivery.traceparent or new_traceparent()

    async def store() -> None:
        async with service.change() as change:
            # Equal messages without an id may be different work, so each of those is kept.
            letter_id = await change.db.fetchval(
                """
                INSERT INTO dead_letter (tenant_id, is_event, routing_key, message_id,
                                         traceparent, body, digest, code, reason)
                SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9
                WHERE $4::text IS NULL
                   OR NOT EXISTS (SELECT FROM dead_letter WHERE digest = $7 AND tenant_id = $1)
                RETURNING id
                """,
                *(tenant_id, is_event, delivery.routing_key, delivery.message_id, traceparent),
                *(delivery.body, delivery.digest, code, reason),
            )
            if letter_id is None:
                return
            about = About(tenant_id or 0, WHOLE_TENANT, service.name, traceparent)
            change.log("dead_letter.kept", about, dead_letter_id=letter_id, code=code)
            if tenant_id in service.directory.tenants:
                message = f"{service.name} kept a message as dead letter {letter_id} ({code})."
                change.alert(about, "dead_letter", "error", message)

    await patiently("dead letters", store)
