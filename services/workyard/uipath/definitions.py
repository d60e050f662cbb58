"""Queues, calendars and releases. UiPath finds a definition by its id, and Workyard by name."""

from collections.abc import Callable
from datetime import UTC, datetime, time
from typing import Any

from workyard.contracts.addresses import path
from workyard.contracts.calendars import Calendar, CalendarSpec
from workyard.contracts.errors import ConflictError
from workyard.contracts.jobs import Process
from workyard.contracts.models import KEPT_WHEN_OMITTED, Model
from workyard.contracts.queues import Queue, QueueSpec
from workyard.contracts.values import MINUTE, check_name, name_key
from workyard.uipath import settings
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import Entity, Property, Shown, as_model, of_definition, same
from workyard.uipath.fields import Fields, as_text, invalid, pascal, unsupported
from workyard.uipath.settings import Settings
from workyard.uipath.visit import Visit

endpoints = Endpoints()

# UiPath has no field for these, or may leave it out. Sent back, they could undo a change since.


def whole(number: float) -> float:
    return int(number) if number.is_integer() else number


QUEUE = Entity(
    "queue",
    "/queues",
    as_model(Queue),
    {
        **of_definition("queue"),
        "Description": same("description"),
        "MaxNumberOfRetries": same("max_retries"),
        "AcceptAutomaticallyRetry": Property(lambda row: row.max_retries > 0),
        "RetryAbandonedItems": same("retry_abandoned"),
        "EnforceUniqueReference": same("unique_reference"),
        "SlaInMinutes": Property(lambda row: whole((row.sla or 0) / MINUTE)),
        "RiskSlaInMinutes": Property(lambda row: whole((row.sla_risk or 0) / MINUTE)),
        "SpecificDataJsonSchema": Property(lambda row: as_text(row.payload_schema)),
        "OutputDataJsonSchema": Property(lambda row: as_text(row.output_schema)),
    },
)
CALENDAR = Entity(
    "calendar",
    "/calendars",
    as_model(Calendar),
    {
        **of_definition("calendar"),
        "TimeZoneId": Property(lambda row: settings.windows_id(row.time_zone)),
        "ExcludedDates": Property(
            lambda row: [datetime.combine(day, time(), UTC) for day in row.dates]
        ),
    },
)
RELEASE = Entity(
    "release",
    "/processes",
    as_model(Process),
    {
        **of_definition("process"),
        "ProcessKey": same("name"),
        "Description": same("description"),
        "InputArguments": Property(lambda row: as_text(row.arguments)),
        "SpecificPriorityValue": same("priority"),
        "JobPriority": Property(lambda row: settings.priority_band(row.priority)),
        "RuntimeType": Property(lambda row: pascal(row.runtime)),
    },
)


def read_name(body: Fields, field: str) -> str:
    try:
        return check_name(body.need(field, str))
    except ValueError as error:
        raise invalid(f"{field}: {error}.") from None


async def free_name(visit: Visit, body: Fields, *entities: Entity[Any]) -> str:
    name = read_name(body, "Name")
    for entity in entities:
        if await entity.having(visit, "name", [name]):
            raise ConflictError("name_in_use", f"A {entity.noun} is called {name!r} already.")
    return name


def kept_settings(body: Fields, current: Any, spec: type[Model]) -> Settings:
    """What a PUT starts from, so that the settings which UiPath lacks survive it."""
    if name_key(body.text("Name") or current.name) != name_key(current.name):
        raise unsupported("changing a Name")
    return {
        name: getattr(current, name) for name in spec.model_fields if name not in KEPT_WHEN_OMITTED
    }


async def save(visit: Visit, entity: Entity[Any], name: str, spec: Settings) -> Shown:
    saved = await visit.call("PUT", entity.path + path(name), spec)
    return await entity.show_one(visit, entity.read(saved))


def _editable(
    collection: str, entity: Entity[Any], spec: type[Model], read: Callable[[Fields, Any], Settings]
) -> None:
    endpoints.readable(collection, entity)

    @endpoints.on("POST", collection, 201)
    async def create(visit: Visit) -> Shown:
        body = await visit.body()
        return await save(visit, entity, await free_name(visit, body, entity), read(body, None))

    @endpoints.on("PUT", collection + "({id})")
    async def replace(visit: Visit, id: int) -> Shown:
        body, current = await visit.body(), await entity.with_id(visit, id)
        wanted = kept_settings(body, current, spec) | read(body, current)
        return await save(visit, entity, current.name, wanted)

    @endpoints.on("DELETE", collection + "({id})")
    async def delete(visit: Visit, id: int) -> None:
        await visit.call("DELETE", entity.path + path((await entity.with_id(visit, id)).name))


def _read_queue(body: Fields, current: Queue | None) -> Settings:
    body.refuse(*settings.UNSUPPORTED_IN_QUEUE)
    wanted = settings.of_queue(body)
    if current and body.get("EnforceUniqueReference", bool) is None:
        wanted["unique_reference"] = current.unique_reference  # It guards against doubles.
    return wanted


def _read_calendar(body: Fields, current: Calendar | None) -> Settings:
    return settings.of_calendar(body, current.time_zone if current else None)


_editable("QueueDefinitions", QUEUE, QueueSpec, _read_queue)
_editable("Calendars", CALENDAR, CalendarSpec, _read_calendar)
endpoints.readable("Releases", RELEASE)
