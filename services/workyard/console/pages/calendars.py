"""Calendars, each shown as a year whose days can be ticked."""

from calendar import Calendar
from datetime import UTC, date, datetime, timedelta
from typing import Any

from starlette.responses import Response

from workyard.console import wording
from workyard.console.pages.uploads import chosen_file
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.calendars import CalendarSpec, window_seconds
from workyard.contracts.errors import InvalidError
from workyard.contracts.values import HOUR, MINUTE, counted
from workyard.contracts.zones import zone_named

pages = Pages()


@pages.get("/calendars")
async def calendars(visit: Visit) -> Response:
    return visit.show("calendars", calendars=await visit.page("/calendars"))


async def _working_days(visit: Visit, calendar: Any, zone: str, year: int) -> set[date]:
    """The days on which a daily trigger would fire: only the API knows the public holidays."""
    hours = calendar["working_hours"]
    opens = window_seconds(hours[0])[0] if hours else 12 * HOUR
    question = {
        "cron": f"{opens % HOUR // MINUTE} {opens // HOUR} * * *",
        "calendar": calendar["name"],
        "time_zone": zone,
        "after": datetime(year, 1, 1, tzinfo=UTC) - timedelta(days=1),
        "count": 370,
    }
    preview = await visit.send("POST", "/cron/preview", question)
    return {wording.moment(fire, zone_named(zone)).date() for fire in preview["next"]}


@pages.get("/calendars/show")
async def show_year(visit: Visit) -> Response:
    calendar = await visit.get(path("calendars", visit.name))
    zone = calendar["time_zone"] or (await visit.get("/settings"))["time_zone"]
    today = datetime.now(zone_named(zone)).date()
    try:
        year = date.fromisoformat(f"{visit.query.get('year', today.year)}-01-01").year
        months = {date(year, n, 1): Calendar().monthdatescalendar(year, n) for n in range(1, 13)}
        working = await _working_days(visit, calendar, zone, year)
    except ValueError, OverflowError:
        raise InvalidError("invalid_request", "A year is written like 2027.") from None
    return visit.show(
        "calendar",
        calendar=calendar,
        zone=zone,
        today=today,
        year=year,
        months=months,
        ticked=set(calendar["dates"]),
        working=working,
    )


@pages.post("/calendars/days")
async def save_days(visit: Visit) -> Response:
    """Only what the user changed is applied, so that a stale page undoes nobody's edit."""
    before, after = (set(map(str, visit.form.getlist(name))) for name in ("was", "day"))
    address = path("calendars", visit.name)
    calendar = await visit.get(address)
    calendar["dates"] = list(set(calendar["dates"]) - (before - after) | (after - before))
    await visit.send("PUT", address, {name: calendar[name] for name in CalendarSpec.model_fields})
    return _changed(visit, len(after - before), len(before - after))


@pages.post("/calendars/upload", most_bytes=limits.MESSAGE_BYTES)
async def upload(visit: Visit) -> Response:
    file = chosen_file(visit)
    reply = await visit.send(
        "POST",
        path("calendars", visit.name, "upload"),
        await file.read(),
        filename=file.filename,
        replace=bool(visit.field("replace")),
        date_order=visit.field("date_order") or None,
    )
    return _changed(visit, len(reply["added"]), len(reply["removed"]))


def _changed(visit: Visit, added: int, removed: int) -> Response:
    return visit.done(f"Added {counted(added, 'date')} and removed {removed:,}.")
