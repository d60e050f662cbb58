"""The routes that are the same for both kinds of trigger."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from asyncpg import Record
from fastapi import APIRouter, Query

from workyard.contracts.errors import ConflictError
from workyard.contracts.models import Name, Page
from workyard.contracts.triggers import Fire, FireCause, FireQuery, Outcome, RunNow, TriggerQuery
from workyard.kit import listing
from workyard.kit.access import Call, Operator, Viewer
from workyard.kit.filtering import columns
from workyard.triggers import editing, fires, outcomes
from workyard.triggers.kind import Kind, Moment, about

_ON_HOLD = "This deployment is on hold (WORKYARD_HOLD), so nothing fires."
_OUTCOME_SECONDS = 3


def add_common(routes: APIRouter, kind: Kind) -> None:
    triggers, noun = kind.definitions, kind.name.replace(" ", "_")
    one = f"/{kind.name.replace(' ', '-')}s/{{name}}"

    def route[F: Callable[..., Any]](
        method: str, action: str, name: str, **options: Any
    ) -> Callable[[F], F]:
        return routes.api_route(one + action, methods=[method], name=name.format(noun), **options)

    @route("GET", "", "get_{}", response_model=triggers.view)
    async def get(call: Viewer, name: Name) -> Any:
        return await triggers.get(call, name)

    @route("DELETE", "", "delete_{}")
    async def delete(call: Operator, name: Name) -> None:
        """Its record of fires goes with it. Its jobs go on."""
        async with call.service.change() as change:
            row = await triggers.delete(change, call, name)
            for code in (editing.LAUNCH_FAILED, editing.DISABLED):
                change.clear_alert(about(row), code, kind.name)
            for code in kind.alert_codes:
                change.clear_alert(about(row), code)

    @route("POST", "/enable", "enable_{}", response_model=triggers.view)
    async def enable(call: Operator, name: Name) -> Any:
        return await _flip(kind, call, name, enabled=True)

    @route("POST", "/disable", "disable_{}", response_model=triggers.view)
    async def disable(call: Operator, name: Name) -> Any:
        return await _flip(kind, call, name, enabled=False)

    @route("POST", "/run", "run_{}")
    async def run(call: Operator, name: Name, request: RunNow | None = None) -> Fire:
        """Fire now, whatever its schedule, calendar or `enabled`, and wait 3 s for the outcome."""
        request_id = request.request_id if request else None
        return await _outcome(call, await _fire(kind, call, name, request_id))

    @route("GET", "/fires", "list_{}_fires")
    async def list_fires(
        call: Viewer, name: Name, query: Annotated[FireQuery, Query()]
    ) -> Page[Fire]:
        """Newest first."""
        db = call.service.db
        filters = {"trigger_id": (await triggers.find(db, call, name))["id"]} | query.filters()
        select = f"SELECT {fires.SHOWN} FROM fire"
        known = columns(id=int, scheduled_at=datetime, cause=FireCause, outcome=Outcome, jobs=int)
        found = await listing.find(db, select, filters, query, known, newest_first=True)
        return found.page(fires.show(row) for row in found.rows)


async def page(kind: Kind, call: Call, query: TriggerQuery) -> Page[Any]:
    filters = {f"{n}_key" if isinstance(v, str) else n: v for n, v in query.filters().items()}
    return await kind.definitions.page(call, query, **filters)


def why_off(call: Call, trigger: Record) -> str | None:
    if call.service.config.hold:
        return _ON_HOLD
    if trigger["enabled"]:
        return None
    if reason := trigger["disabled_reason"]:
        return f"It has disabled itself: {reason[0].lower()}{reason[1:]}"
    return "It is disabled."


async def _flip(kind: Kind, call: Call, name: str, *, enabled: bool) -> Any:
    async with call.service.change() as change:
        old = await kind.definitions.find(change.db, call, name, "FOR NO KEY UPDATE")
        moment = await Moment.of(call.service, change)
        if enabled and old["disable_at"] and old["disable_at"] <= moment.now:
            detail = "Its disable_at has passed. Save it with a later one, or with none."
            raise ConflictError("disable_at_passed", detail)
        row, changed = await kind.definitions.flip(change, call, name, enabled)
        if changed:
            row = await editing.start_afresh(kind, moment, old, row)
    return kind.definitions.show(call, row)


async def _fire(kind: Kind, call: Call, name: str, request_id: str | None) -> int:
    if call.service.config.hold:
        raise ConflictError("on_hold", _ON_HOLD)
    await call.refresh()
    request_id = request_id and f"{call.caller.id} {request_id}"
    async with call.service.change() as change:
        trigger = await kind.definitions.find(change.db, call, name, "FOR NO KEY UPDATE")
        earlier: int | None = await change.db.fetchval(
            "SELECT id FROM fire WHERE trigger_id = $1 AND request_id = $2",
            *(trigger["id"], request_id),
        )
        if earlier:
            return earlier
        moment = await Moment.of(call.service, change)
        event = kind.run_now(moment, trigger)
        await fires.send(
            moment, [fires.Draft(trigger, "manual", event, call.traceparent, request_id)]
        )
        change.audit(call.about(trigger["name"]), call.caller.user, kind.name, None, None, "ran")
    return event.fire_id


async def _outcome(call: Call, fire_id: int) -> Fire:
    service, statement = call.service, f"SELECT {fires.SHOWN} FROM fire WHERE id = $1"
    with service.wakeups.watch(outcomes.answer_to(fire_id)) as bell:
        row = await service.db.fetchrow(statement, fire_id)
        if row is None:
            raise ConflictError("trigger_deleted", "The trigger was deleted as it fired.")
        with suppress(TimeoutError):
            async with asyncio.timeout(_OUTCOME_SECONDS):
                while row["outcome"] is None and not service.stopping:
                    await bell.wait()
                    row = await service.db.fetchrow(statement, fire_id) or row
    return fires.show(row)
