"""Saving, listing and explaining queue triggers."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query

from workyard.contracts.models import Name, Page
from workyard.contracts.triggers import (
    QueueTrigger,
    QueueTriggerExplanation,
    QueueTriggerQuery,
    QueueTriggerSpec,
)
from workyard.contracts.values import name_key
from workyard.kit.access import Operator, Viewer
from workyard.kit.routing import api_router
from workyard.queue_monitor import calendar_copies, looking
from workyard.queue_monitor.kind import QUEUE, backoff_of
from workyard.triggers import calendars, editing, fires
from workyard.triggers import routes as common

routes = api_router("Queue triggers")
common.add_common(routes, QUEUE)

_COPIED = {"queue", "min_items", "max_jobs", "items_per_job", "max_wait"}
_NUMBERS = ("ready", "in_progress", "active", "arrived", "by_backlog", "by_arrivals", "wanted")


@routes.get("/queue-triggers")
async def list_queue_triggers(
    call: Viewer, query: Annotated[QueueTriggerQuery, Query()]
) -> Page[QueueTrigger]:
    return await common.page(QUEUE, call, query)


@routes.put("/queue-triggers/{name}")
async def put_queue_trigger(call: Operator, name: Name, spec: QueueTriggerSpec) -> QueueTrigger:
    """A change is evaluated at once, and ends any back-off."""
    spec = await editing.with_zone(QUEUE, call, name, spec)
    assert spec.time_zone
    if spec.calendar:
        calendar = await calendar_copies.fetch(call.service, call.tenant.id, spec.calendar)
        calendars.check_same_zone(calendar, spec.time_zone, call.tenant.settings.time_zone)
    copies = spec.model_dump(include=_COPIED) | {"queue_key": name_key(spec.queue)}
    async with call.service.change() as change:
        row = await editing.save(QUEUE, change, call, name, spec, **copies)
    trigger: QueueTrigger = QUEUE.definitions.show(call, row)
    return trigger


@routes.get("/queue-triggers/{name}/explain")
async def explain_queue_trigger(call: Viewer, name: Name) -> QueueTriggerExplanation:
    """The numbers that decide, as they are now."""
    trigger = await QUEUE.definitions.find(call.service.db, call, name)
    last_fire = await fires.latest(call.service.db, trigger["id"])
    look = await looking.look(call.service, trigger)
    reason = look.explain(backoff_of(trigger), datetime.now(UTC))
    if last_fire and last_fire.outcome is None:
        reason = "It has fired, and waits for job-allocator's answer."
    return QueueTriggerExplanation(
        reason=common.why_off(call, trigger) or reason,
        last_fire=last_fire,
        next_check_at=trigger["due_at"],
        **{number: getattr(look.demand, number) for number in _NUMBERS},
    )
