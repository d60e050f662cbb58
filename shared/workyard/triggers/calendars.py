"""Reading the calendars that triggers name."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache

from asyncpg import Record
from msgspec import Raw, Struct

from workyard.contracts.calendars import CalendarSpec
from workyard.contracts.errors import InvalidError
from workyard.contracts.zones import zone_named
from workyard.kit.database import Reader, columns
from workyard.kit.definitions import spec_of
from workyard.triggers.working_time import WorkingTime

type Calendars = Callable[[Record], WorkingTime | None]
"""A trigger's working time, or None if its calendar is gone."""


class Version(Struct):
    """A calendar on its way from trigger-scheduler to queue-monitor's copy."""

    name: str
    spec: Raw
    dates: list[date]
    updated_at: datetime


def working_time(calendar: Record, zone: str) -> WorkingTime:
    spec = spec_of(calendar, CalendarSpec).model_copy(update={"dates": calendar["dates"]})
    return WorkingTime.of(calendar["name"], spec, zone_named(zone))


async def of_triggers(db: Reader, triggers: Sequence[Record]) -> Calendars:
    named = {(row["tenant_id"], row["calendar_key"]) for row in triggers if row["calendar_key"]}
    found = {}
    if named:
        rows = await db.fetch(
            "SELECT * FROM calendar "
            "WHERE (tenant_id, name_key) IN (SELECT * FROM unnest($1::bigint[], $2::text[]))",
            *columns(list(named), 2),
        )
        found = {(row["tenant_id"], row["name_key"]): row for row in rows}

    @cache
    def read(tenant_id: int, key: str | None, zone: str) -> WorkingTime | None:
        if key is None:
            return WorkingTime(zone_named(zone))
        return working_time(found[tenant_id, key], zone) if (tenant_id, key) in found else None

    return lambda trigger: read(trigger["tenant_id"], trigger["calendar_key"], trigger["time_zone"])


def check_same_zone(calendar: Record, zone: str, tenant_zone: str) -> None:
    own = spec_of(calendar, CalendarSpec).time_zone or tenant_zone
    if own != zone:
        raise InvalidError(
            "calendar_zone_mismatch",
            f"Calendar {calendar['name']!r} uses the time zone {own}, not {zone}. "
            f"Set time_zone to {own}, or choose another calendar.",
        )
