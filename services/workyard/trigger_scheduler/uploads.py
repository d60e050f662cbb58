"""Taking a calendar's dates from a file."""

import asyncio
from io import BytesIO
from typing import Annotated

from fastapi import Query, Request

from workyard.contracts.calendars import CalendarSpec, CalendarUpload, UploadQuery, in_order
from workyard.contracts.errors import InvalidError
from workyard.contracts.models import Name
from workyard.contracts.zones import zone_named
from workyard.files.dates import read_dates
from workyard.files.options import DateOptions
from workyard.kit.definitions import spec_of
from workyard.kit.routing import api_router
from workyard.trigger_scheduler import calendars
from workyard.trigger_scheduler.calendars import TenantOperator

routes = api_router("Calendars")

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@routes.post(
    "/calendars/{name}/upload", openapi_extra={"requestBody": {"required": True, "content": _FILE}}
)
async def upload_calendar_dates(
    call: TenantOperator, name: Name, query: Annotated[UploadQuery, Query()], request: Request
) -> CalendarUpload:
    """The body is a CSV, xlsx or iCalendar file. Its dates are added, unless `replace` is set."""
    await call.refresh()
    zone = spec_of(await calendars.find(call.service.db, call, name), CalendarSpec).time_zone
    options = DateOptions(
        time_zone=zone_named(zone or call.tenant.settings.time_zone),
        **query.model_dump(exclude={"filename", "replace"}),
    )
    file = BytesIO(await request.body())
    uploaded = await asyncio.to_thread(read_dates, file, query.filename, options)
    async with call.service.change() as change:
        held = await calendars.calendars.hold(change, call, name)
        row = held or await calendars.find(change.db, call, name)
        before = set(row["dates"])
        after = uploaded if query.replace else before | uploaded
        try:
            spec = spec_of(row, CalendarSpec).model_copy(update={"dates": in_order([*after])})
        except ValueError as error:
            raise InvalidError("invalid_dates", f"Nothing was changed: {error}.") from None
        calendar = await calendars.save(change, call, name, spec)
    return CalendarUpload(
        added=sorted(after - before), removed=sorted(before - after), calendar=calendar
    )
