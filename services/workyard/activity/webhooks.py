"""Defining and trying webhooks."""

import base64
import secrets
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Query
from msgspec import Raw

from workyard.activity import deliveries, destinations, posting
from workyard.contracts.documents import encode
from workyard.contracts.errors import InvalidError
from workyard.contracts.events import CloudEvent
from workyard.contracts.models import ListQuery, Name, Page
from workyard.contracts.webhooks import (
    Attempt,
    DeliveryQuery,
    SavedWebhook,
    Webhook,
    WebhookDelivery,
    WebhookSettings,
    WebhookSpec,
)
from workyard.kit import listing
from workyard.kit.access import TenantAdmin
from workyard.kit.changes import WHOLE_TENANT
from workyard.kit.definitions import Definitions, spec_of
from workyard.kit.filtering import columns
from workyard.kit.routing import api_router
from workyard.kit.tracing import new_traceparent

routes = api_router("Webhooks")
webhooks = Definitions("webhook", Webhook, switch="enabled", private=("secret",))


@routes.get("/webhooks")
async def list_webhooks(call: TenantAdmin, query: Annotated[ListQuery, Query()]) -> Page[Webhook]:
    return await webhooks.page(call, query)


@routes.get("/webhooks/{name}")
async def get_webhook(call: TenantAdmin, name: Name) -> Webhook:
    return await webhooks.get(call, name)


@routes.put("/webhooks/{name}")
async def put_webhook(call: TenantAdmin, name: Name, spec: WebhookSpec) -> SavedWebhook:
    host = urlsplit(spec.url).hostname or ""
    with suppress(ValueError):  # A name is checked at each delivery.
        if not destinations.may_reach(host, call.service.config.webhook_allowed_networks):
            raise InvalidError("address_not_public", destinations.refusal(host))
    await call.refresh()
    for folder in spec.folders or ():
        call.folder_named(folder)
    settings = WebhookSettings(**spec.model_dump(exclude={"secret"}))
    async with call.service.change() as change:
        old = await webhooks.hold(change, call, name)
        made = (
            None
            if old or spec.secret
            else f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
        )
        secret = spec.secret or made or (old and old["secret"])
        # An edit may be the cure, so it ends the wait.
        row, _ = await webhooks.save(
            change, call, name, settings, secret=secret, resting_until=datetime.now(UTC)
        )
        change.wake(deliveries.TOPIC)
    return SavedWebhook(**dict(webhooks.show(call, row)), secret=made)


@routes.delete("/webhooks/{name}")
async def delete_webhook(call: TenantAdmin, name: Name) -> None:
    """Its undelivered events go with it."""
    async with call.service.change() as change:
        row = await webhooks.delete(change, call, name)
        change.clear_alert(call.about(row["name"], WHOLE_TENANT), deliveries.FAILING)


@routes.post("/webhooks/{name}/test")
async def test_webhook(call: TenantAdmin, name: Name) -> Attempt:
    """Post one signed `WebhookTest` event now, and say how it went. It is not retried."""
    row = await webhooks.find(call.service.db, call, name)
    settings = spec_of(row, WebhookSettings)
    event = CloudEvent(
        *("1.0", uuid.uuid4(), f"/workyard/{call.tenant.name}", "WebhookTest"),
        *(datetime.now(UTC), row["name"], "application/json", new_traceparent()),
        Raw(
            encode({"severity": "info", "message": f"{call.caller.user} is testing this webhook."})
        ),
    )
    async with posting.open_session(call.service.config) as session:
        body = posting.body_for(event, settings)
        return await posting.post(session, settings.url, row["secret"], str(event.id), body)


@routes.get("/webhooks/{name}/deliveries")
async def list_deliveries(
    call: TenantAdmin, name: Name, query: Annotated[DeliveryQuery, Query()]
) -> Page[WebhookDelivery]:
    """Newest first, each with its last attempt."""
    webhook = await webhooks.find(call.service.db, call, name)
    found = await listing.find(
        call.service.db,
        "SELECT id, event_id::text, event, state, attempts, created_at, last_attempt_at, "
        "next_attempt_at, status, error FROM delivery",
        {"webhook_id": webhook["id"], "state": query.state},
        query,
        columns(id=int, event=str, attempts=int, created_at=datetime, status=int),
        newest_first=True,
    )
    return found.page(WebhookDelivery(**row) for row in found.rows)
