"""Listing and replaying a service's dead letters."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Literal

from asyncpg import Record
from fastapi import APIRouter, Query, Response

from workyard.contracts.dead_letters import DeadLetter
from workyard.contracts.directory import TenantEntry
from workyard.contracts.documents import decode
from workyard.contracts.errors import not_found
from workyard.contracts.events import Envelope
from workyard.contracts.models import ListQuery, Page, Text
from workyard.kit import listing, subscriptions
from workyard.kit.access import Call, allow
from workyard.kit.changes import WHOLE_TENANT
from workyard.kit.filtering import columns
from workyard.kit.inbox import Delivery
from workyard.kit.routing import api_router
from workyard.kit.service import Service

type Replay = Callable[[Service, TenantEntry, Delivery, int], Awaitable[None]]

_BYTES = "application/octet-stream"

# A letter may be meant for any folder, so a key for some folders sees none.
Operator = Annotated[Call, allow("admin", "operator", whole_tenant=True)]
Keeper = Annotated[
    Literal["item-state", "trigger-scheduler", "queue-monitor", "job-allocator", "activity"],
    Query(description="Whose letters: item-state keeps the producers' messages"),
]


class LetterQuery(ListQuery):
    service: Keeper = "item-state"
    code: Text | None = None


def router(handlers: subscriptions.Handlers, replay_message: Replay | None) -> APIRouter:
    routes = api_router("Dead letters")

    async def find(call: Call, id: int) -> Record:
        letter = await call.service.db.fetchrow(
            "SELECT * FROM dead_letter WHERE id = $1 AND tenant_id = $2", id, call.tenant.id
        )
        if letter is None:
            raise not_found("dead letter", id)
        return letter

    @routes.get("/dead-letters")
    async def list_dead_letters(
        call: Operator, query: Annotated[LetterQuery, Query()]
    ) -> Page[DeadLetter]:
        found = await listing.find(
            call.service.db,
            "SELECT id, created_at, routing_key, message_id, code, reason, "
            "length(body) AS size FROM dead_letter",
            {"tenant_id": call.tenant.id, "code": query.code},
            query,
            columns(id=int, created_at=datetime, routing_key=str, message_id=str, code=str),
        )
        return found.page(DeadLetter(**row) for row in found.rows)

    @routes.get(
        "/dead-letters/{id:id}/body",
        response_class=Response,
        responses={200: {"content": {_BYTES: {}}}},
    )
    async def read_dead_letter(call: Operator, id: int, service: Keeper = "item-state") -> Response:
        """The message as it was published."""
        return Response((await find(call, id))["body"], media_type=_BYTES)

    @routes.post("/dead-letters/{id:id}/replay")
    async def replay_dead_letter(call: Operator, id: int, service: Keeper = "item-state") -> None:
        """Handle the message again, and remove the letter if that works."""
        letter = await find(call, id)
        if letter["is_event"]:
            events = decode(letter["body"], list[Envelope])
            await subscriptions.dispatch(call.service, handlers, events)
        elif replay_message:
            fields = ("routing_key", "body", "message_id", "traceparent")
            delivery = Delivery(*(letter[field] for field in fields))
            await replay_message(call.service, call.tenant, delivery, id)
        await remove(call, letter, "replayed")

    @routes.delete("/dead-letters/{id:id}")
    async def discard_dead_letter(call: Operator, id: int, service: Keeper = "item-state") -> None:
        await remove(call, await find(call, id), "deleted")

    return routes


async def remove(call: Call, letter: Record, action: str) -> None:
    async with call.service.change() as change:
        await change.db.execute("DELETE FROM dead_letter WHERE id = $1", letter["id"])
        before = {name: letter[name] for name in ("routing_key", "message_id", "code")}
        about = call.about(str(letter["id"]), WHOLE_TENANT)
        change.audit(about, call.caller.user, "dead letter", before, None, action)
        if not await change.db.fetchval(
            "SELECT true FROM dead_letter WHERE tenant_id = $1 LIMIT 1", call.tenant.id
        ):
            change.clear_alert(call.about(call.service.name, WHOLE_TENANT), "dead_letter")
