"""A tenant's settings. Only those that were set are stored, so the rest follow the defaults."""

from typing import Any

from msgspec import Raw

from workyard.contracts.directory import Settings
from workyard.contracts.documents import encode, to_python
from workyard.contracts.errors import ConflictError
from workyard.contracts.internal import Thing
from workyard.kit import uses
from workyard.kit.access import Call, TenantAdmin, TenantViewer
from workyard.kit.changes import WHOLE_TENANT
from workyard.kit.routing import api_router
from workyard.kit.service import Service

routes = api_router("Settings")

_READ = "SELECT settings FROM tenant WHERE id = $1"


def in_force(service: Service, stored: Raw) -> Settings:
    return Settings.model_validate({"time_zone": service.config.time_zone} | to_python(stored))


@routes.get("/settings")
async def get_settings(call: TenantViewer) -> Settings:
    return in_force(call.service, await call.service.db.fetchval(_READ, call.tenant.id))


@routes.put("/settings")
async def put_settings(call: TenantAdmin, settings: Settings) -> Settings:
    """A setting that is left out returns to its default."""
    return await _save(call, settings.model_dump(exclude_unset=True), keep_others=False)


@routes.patch("/settings")
async def change_settings(call: TenantAdmin, settings: Settings) -> Settings:
    """A setting that is left out keeps its value."""
    return await _save(call, settings.model_dump(exclude_unset=True), keep_others=True)


async def _save(call: Call, given: dict[str, Any], *, keep_others: bool) -> Settings:
    async with call.service.change() as change:
        old = await change.db.fetchval(f"{_READ} FOR NO KEY UPDATE", call.tenant.id)
        new = Raw(encode(to_python(old) | given if keep_others else given))
        before, after = in_force(call.service, old), in_force(call.service, new)
        if after.time_zone != before.time_zone:
            await _check_calendars_can_follow(call, after.time_zone)
        if to_python(new) != to_python(old):
            await change.db.execute(
                "UPDATE tenant SET settings = $2 WHERE id = $1", call.tenant.id, new
            )
        if after != before:
            about = call.about(call.tenant.name, WHOLE_TENANT)
            change.audit(about, call.caller.user, "settings", before, after)
    await call.refresh()
    return after


async def _check_calendars_can_follow(call: Call, zone: str) -> None:
    thing = Thing(kind="time_zone", tenant_id=call.tenant.id, name=zone)
    if triggers := await uses.ask(call.service, thing, uses.TRIGGER_SERVICES):
        raise ConflictError(
            "calendar_zone_mismatch",
            f"A calendar without a time zone of its own would move to {zone}, away from "
            f"{triggers}. Give that calendar a time_zone first.",
        )
