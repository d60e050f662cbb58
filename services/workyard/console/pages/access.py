"""Users, keys, folders and the tenant's settings."""

from typing import get_args

from starlette.responses import Response

from workyard.console.forms import Field, Form
from workyard.console.job_fields import DESCRIPTION
from workyard.console.kinds import FOLDERS
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.addresses import path
from workyard.contracts.directory import Role
from workyard.contracts.errors import WorkyardError
from workyard.contracts.jobs import Strategy

pages = Pages()

_KEY = (
    Field("user", "User", "text", "A new name makes a new user", required=True),
    Field("role", "Role", "choice", required=True, options=get_args(Role)),
    DESCRIPTION,
    Field("expires_in", "Expires in", "duration", "Empty: never"),
    FOLDERS,
)
_SETTINGS = (
    Field("time_zone", "Time zone", "zone", "For new triggers, and calendars without their own"),
    Field("job_count_strategy", "Jobs that count", "choice", options=get_args(Strategy)),
    Field("disable_after_failed_launches", "Disable a trigger after failed launches", "number"),
    Field("disable_when_failing_for", "If it has had no successful launch for", "duration"),
    Field("queue_recheck_interval", "Recheck queues every", "duration"),
    Field("misfire_grace", "Misfire grace", "duration", "How late a tick may be"),
    Field("history_retention", "Keep history for", "duration", "Fires, jobs, logs and alerts"),
)


@pages.get("/users")
async def users(visit: Visit) -> Response:
    return visit.show("directory", noun="user", entries=await visit.page("/users"))


@pages.get("/folders")
async def folders(visit: Visit) -> Response:
    return visit.show("directory", noun="folder", entries=await visit.page("/folders"))


@pages.get("/keys")
async def keys(visit: Visit) -> Response:
    return visit.show("keys", keys=await visit.page("/keys", **visit.asked("user")))


@pages.get("/keys/new")
async def key_form(visit: Visit) -> Response:
    return await Form(visit, _KEY).fill({}).show("new_key", made=None)


@pages.post("/keys/new")
async def create_key(visit: Visit) -> Response:
    form = Form(visit, _KEY)
    try:
        return visit.show("new_key", made=await visit.send("POST", "/keys", form.read()))
    except WorkyardError as error:
        return await form.show("new_key", error, made=None)


@pages.post("/keys/{id:int}/revoke")
async def revoke(visit: Visit) -> Response:
    await visit.send("DELETE", path("keys", visit.id))
    return visit.done(f"Revoked key {visit.id}.")


@pages.get("/settings")
async def settings(visit: Visit) -> Response:
    return await Form(visit, _SETTINGS).fill(await visit.get("/settings")).show("settings")


@pages.post("/settings")
async def save_settings(visit: Visit) -> Response:
    """Only changes are sent, so that the other settings go on following their defaults."""
    form = Form(visit, _SETTINGS).fill(await visit.get("/settings"))
    before = form.texts
    try:
        changes = {name: v for name, v in form.read().items() if v != before[name]}
        await visit.send("PATCH", "/settings", changes)
    except WorkyardError as error:
        return await form.show("settings", error)
    return visit.done("Saved the settings.")
