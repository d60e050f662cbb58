"""Saving, listing and explaining time triggers, and previewing an expression."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from asyncpg import Record
from fastapi import Query

from workyard.contracts.errors import InvalidError
from workyard.contracts.models import Name, Page
from workyard.contracts.triggers import (
    CronPreview,
    CronQuestion,
    TimeTrigger,
    TimeTriggerExplanation,
    TimeTriggerSpec,
    TriggerQuery,
)
from workyard.contracts.zones import zone_named
from workyard.kit.access import Operator, TenantViewer, Viewer
from workyard.kit.routing import api_router
from workyard.trigger_scheduler import calendars, cron, firing
from workyard.trigger_scheduler.kind import TIME
from workyard.trigger_scheduler.schedule import Schedule
from workyard.triggers import editing, fires
from workyard.triggers import routes as common
from workyard.triggers.calendars import working_time
from workyard.triggers.working_time import WorkingTime

routes = api_router("Time triggers")
common.add_common(routes, TIME)

_COPIED = {"cron", "count", "strategy", "on_misfire", "on_non_working_day"}


def _parse(text: str) -> cron.Cron:
    try:
        return cron.parse(text)
    except cron.CronError as error:
        raise InvalidError("invalid_cron", str(error)) from None


@routes.get("/time-triggers")
async def list_time_triggers(
    call: Viewer, query: Annotated[TriggerQuery, Query()]
) -> Page[TimeTrigger]:
    return await common.page(TIME, call, query)


@routes.put("/time-triggers/{name}")
async def put_time_trigger(call: Operator, name: Name, spec: TimeTriggerSpec) -> TimeTrigger:
    """A change counts from now, and never makes up past ticks."""
    spec, expression = await editing.with_zone(TIME, call, name, spec), _parse(spec.cron)
    assert spec.time_zone
    async with call.service.change() as change:
        if spec.calendar:
            await calendars.find_for_zone(change.db, call, spec.calendar, spec.time_zone)
        if not expression.next_after(datetime.now(UTC), zone_named(spec.time_zone)):
            # A one-off trigger that has had its run can stay in a manifest.
            old = await TIME.definitions.lookup(change.db, call, name)
            if old is None or old["cron"] != spec.cron:
                detail = f"{spec.cron!r} will never fire: all of its times have passed."
                raise InvalidError("invalid_cron", detail)
        row = await editing.save(TIME, change, call, name, spec, **spec.model_dump(include=_COPIED))
    trigger: TimeTrigger = TIME.definitions.show(call, row)
    return trigger


@routes.get("/time-triggers/{name}/explain")
async def explain_time_trigger(call: Viewer, name: Name) -> TimeTriggerExplanation:
    db, now = call.service.db, datetime.now(UTC)
    trigger = await TIME.definitions.find(db, call, name)
    schedule = (await firing.schedules(db, [trigger]))(trigger)
    unanswered = await firing.count_unanswered(db, [trigger["id"]], now)
    reason = _what_next(trigger, schedule, now, bool(unanswered))
    if trigger["failed_launches"] and (failure := await fires.latest_failure(db, trigger["id"])):
        reason = f"Its launches fail: {failure[0].lower()}{failure[1:]} {reason}"
    return TimeTriggerExplanation(
        reason=common.why_off(call, trigger) or reason,
        last_fire=await fires.latest(db, trigger["id"]),
        description=schedule.cron.describe(),
        next_fire_at=trigger["next_fire_at"],
    )


def _what_next(trigger: Record, schedule: Schedule, now: datetime, unanswered: bool) -> str:
    calendar = schedule.working_time
    if unanswered:
        return "Its fires get no answer: job-allocator or RabbitMQ seems to be down."
    if trigger["catch_up_for"] and (opens := calendar.opens_at(now)):
        return f"It missed runs, and catches up once at {calendar.spell(opens)}."
    if trigger["next_fire_at"] is None:
        if schedule.cron.next_after(now, calendar.zone) is None:
            return "It will not fire again: all the times of its cron expression have passed."
        if schedule.ends_at:
            return f"It has no fire left before its disable_at, {calendar.spell(schedule.ends_at)}."
        return f"It will not fire: calendar {calendar.name!r} rules out all of its times."
    sentence = f"It fires next at {calendar.spell(trigger['next_fire_at'])}"
    ruled_out = schedule.ruled_out_after(now)
    if ruled_out and ruled_out < trigger["next_fire_at"]:
        return f"{sentence}, since {calendar.why_closed(ruled_out)}."
    return f"{sentence}."


@routes.post("/cron/preview")
async def preview_cron(call: TenantViewer, question: CronQuestion) -> CronPreview:
    """When a trigger with these settings would fire."""
    expression = _parse(question.cron)
    await call.refresh()
    zone = question.time_zone or call.tenant.settings.time_zone
    calendar = WorkingTime(zone_named(zone))
    if question.calendar:
        row = await calendars.find_for_zone(call.service.db, call, question.calendar, zone)
        calendar = working_time(row, zone)
    schedule = Schedule(expression, calendar, question.on_non_working_day)
    after = question.after or datetime.now(UTC)
    # A calendar that rules out nearly everything makes a long search, which must delay no fire.
    ticks = await asyncio.to_thread(_ticks, schedule, after, question.count)
    return CronPreview(next=ticks, description=expression.describe())


def _ticks(schedule: Schedule, after: datetime, count: int) -> list[datetime]:
    ticks: list[datetime] = []
    while len(ticks) < count and (tick := schedule.next_after(ticks[-1] if ticks else after)):
        ticks.append(tick)
    return ticks
