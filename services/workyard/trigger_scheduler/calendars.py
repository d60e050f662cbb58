"""Calendars. They belong to the tenant, and an edit applies at once to every trigger."""

from typing import Annotated

from asyncpg import Record
from fastapi import Query

from workyard.contracts.calendars import Calendar, CalendarSpec
from workyard.contracts.documents import encode
from workyard.contracts.errors import ConflictError
from workyard.contracts.events import CalendarChanged
from workyard.contracts.internal import Thing
from workyard.contracts.models import ListQuery, Name, Page
from workyard.contracts.values import name_key
from workyard.kit import uses
from workyard.kit.access import AskedByPeer, Call, TenantViewer, allow
from workyard.kit.changes import WHOLE_TENANT, Change
from workyard.kit.database import Reader
from workyard.kit.definitions import Definitions, spec_of
from workyard.kit.routing import api_router, internal_router
from workyard.trigger_scheduler import firing, planning
from workyard.trigger_scheduler.kind import TIME
from workyard.triggers import deadlines
from workyard.triggers.calendars import Version, check_same_zone, of_triggers
from workyard.triggers.kind import Moment
from workyard.triggers.working_time import check_holidays

routes = api_router("Calendars")
internal = internal_router("trigger-scheduler")
calendars = Definitions("calendar", Calendar, switch="dates")

TenantOperator = Annotated[Call, allow("admin", "operator", whole_tenant=True)]

_FIRST_CALENDAR = "BankHoliday"


async def furnish(db: Reader, tenant_id: int) -> None:
    """Give a tenant its first calendar, the first time that anyone looks."""
    await db.fetchval(
        """
        WITH new AS (INSERT INTO furnished_tenant VALUES ($1) ON CONFLICT DO NOTHING RETURNING id)
        INSERT INTO calendar (tenant_id, folder_id, name, name_key, spec)
        SELECT id, $2, $3, $4, $5 FROM new
        """,
        *(tenant_id, WHOLE_TENANT, _FIRST_CALENDAR, name_key(_FIRST_CALENDAR)),
        encode(CalendarSpec().model_dump(exclude={"dates"})),
    )


async def find(db: Reader, call: Call, name: str, locking: str = "") -> Record:
    await furnish(db, call.tenant.id)
    return await calendars.find(db, call, name, locking)


async def find_for_zone(db: Reader, call: Call, name: str, zone: str) -> Record:
    """In a transaction, the calendar stays as it is until the commit."""
    row = await find(db, call, name, "FOR SHARE")
    check_same_zone(row, zone, call.tenant.settings.time_zone)
    return row


@routes.get("/calendars")
async def list_calendars(
    call: TenantViewer, query: Annotated[ListQuery, Query()]
) -> Page[Calendar]:
    await furnish(call.service.db, call.tenant.id)
    return await calendars.page(call, query)


@routes.get("/calendars/{name}")
async def get_calendar(call: TenantViewer, name: Name) -> Calendar:
    return calendars.show(call, await find(call.service.db, call, name))


@routes.put("/calendars/{name}")
async def put_calendar(call: TenantOperator, name: Name, spec: CalendarSpec) -> Calendar:
    if spec.holidays is not None:
        check_holidays(spec.holidays)
    await call.refresh()
    await furnish(call.service.db, call.tenant.id)
    async with call.service.change() as change:
        if old := await calendars.hold(change, call, name):
            await _check_zone_may_change(call, old, spec)
        return await save(change, call, name, spec)


async def _check_zone_may_change(call: Call, old: Record, spec: CalendarSpec) -> None:
    default = call.tenant.settings.time_zone
    before, after = spec_of(old, CalendarSpec).time_zone or default, spec.time_zone or default
    if before != after and (
        triggers := await uses.ask(call.service, _thing(old), uses.TRIGGER_SERVICES)
    ):
        raise ConflictError(
            "calendar_zone_mismatch",
            f"Calendar {old['name']!r} cannot move from {before} to {after} while it is used by "
            f"{triggers}. Make a calendar for {after}, and move each trigger to it.",
        )


async def save(change: Change, call: Call, name: str, spec: CalendarSpec) -> Calendar:
    """The caller holds the calendar's row, if it has one."""
    triggers = await change.db.fetch(
        f"""
        SELECT {firing.PLANNED_BY}, stop_outside_working_time, working_until, updated_at
        FROM time_trigger WHERE tenant_id = $1 AND calendar_key = $2 ORDER BY id FOR NO KEY UPDATE
        """,
        *(call.tenant.id, name_key(name)),
    )
    before = await of_triggers(change.db, triggers)
    planned = await firing.schedules(change.db, triggers)
    row, changed = await calendars.save(change, call, name, spec)
    if changed:
        moment = await Moment.of(call.service, change)
        enabled = [each for each in triggers if each["enabled"]]
        await planning.follow_calendar(moment, enabled, planned)
        await deadlines.follow_calendar(TIME, moment, triggers, before)
        _announce(change, call, row)
    return calendars.show(call, row)


@routes.delete("/calendars/{name}")
async def delete_calendar(call: TenantOperator, name: Name) -> None:
    """Refused while a trigger of either kind uses it."""
    async with call.service.change() as change:
        row = await find(change.db, call, name, "FOR UPDATE")
        await uses.refuse_if_used(call.service, _thing(row), uses.TRIGGER_SERVICES)
        await calendars.delete(change, call, name)
        _announce(change, call, row)


def _thing(calendar: Record) -> Thing:
    return Thing(kind="calendar", tenant_id=calendar["tenant_id"], name=calendar["name"])


def _announce(change: Change, call: Call, calendar: Record) -> None:
    change.emit(call.about(calendar["name"], WHOLE_TENANT), CalendarChanged(calendar["name"]))


@internal.get("/calendar")
async def read_calendar(
    service: AskedByPeer, tenant_id: int, name: str, known: str = ""
) -> Version | None:
    """For queue-monitor's copy. Nothing is sent if the `known` version is the latest."""
    await furnish(service.db, tenant_id)
    row = await service.db.fetchrow(
        "SELECT name, spec, dates, updated_at FROM calendar WHERE tenant_id = $1 AND name_key = $2",
        *(tenant_id, name_key(name)),
    )
    if row is None:
        raise await calendars.missing(service.db, tenant_id, WHOLE_TENANT, name)
    return None if row["updated_at"].isoformat() == known else Version(*row)
