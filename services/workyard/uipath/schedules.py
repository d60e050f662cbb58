"""`ProcessSchedules`: time and queue triggers, which UiPath keeps in one list."""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import Any

from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.errors import not_found
from workyard.contracts.filters import Sort
from workyard.contracts.triggers import (
    QueueTrigger,
    QueueTriggerSpec,
    TimeTrigger,
    TimeTriggerSpec,
    TriggerSpec,
)
from workyard.contracts.values import name_key
from workyard.uipath import conditions, definitions, jobs, reads, settings
from workyard.uipath.definitions import CALENDAR, QUEUE, RELEASE, read_name, whole
from workyard.uipath.directory import MACHINE, ROBOT
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.entities import (
    ABSENT,
    Entity,
    Property,
    Shown,
    as_model,
    id_of,
    of_definition,
    same,
)
from workyard.uipath.fields import Fields, as_text, unsupported
from workyard.uipath.settings import Settings
from workyard.uipath.visit import Visit

endpoints = Endpoints()


def _period(name: str) -> Property:
    def as_shown(row: TriggerSpec) -> str:
        period = getattr(row, name)
        return "" if period in (None, settings.AT_ONCE) else str(whole(period))

    return Property(as_shown)


def _pairs(row: TriggerSpec) -> list[Shown]:
    pairs = [pair for pair in row.target.pairs or [row.target] if pair.machine or pair.account]
    return [{"MachineName": pair.machine, "RobotUserName": pair.account} for pair in pairs]


async def _add_ids_to_pairs(visit: Visit, _rows: Sequence[Any], shown: list[Shown]) -> None:
    pairs = [*fields["MachineRobots"] for fields in shown]
    for entity, name, id_field in (
        (MACHINE, "MachineName", "MachineId"),
        (ROBOT, "RobotUserName", "RobotId"),
    ):
        found = await entity.by_name(visit, [pair[name] for pair in pairs])
        for pair in pairs:
            pair[id_field] = getattr(found.get(name_key(pair[name] or "")), "id", None)


_COMMON = {
    **of_definition("trigger"),
    "Description": same("description"),
    "Enabled": same("enabled"),
    "ReleaseId": id_of(RELEASE, "process"),
    "ReleaseName": same("process"),
    "CalendarId": id_of(CALENDAR, "calendar"),
    "CalendarName": same("calendar"),
    "TimeZoneId": Property(lambda row: settings.windows_id(row.time_zone)),
    "TimeZoneIana": same("time_zone"),
    "InputArguments": Property(lambda row: as_text(row.arguments)),
    "SpecificPriorityValue": Property(lambda row: row.priority),
    "JobPriority": Property(lambda row: settings.priority_band(row.priority)),
    "MachineRobots": Property(_pairs),
    "StopProcessExpression": _period("stop_after"),
    "StopStrategy": Property(
        lambda row: "Kill" if row.kill_after == settings.AT_ONCE else "SoftStop"
    ),
    "KillProcessExpression": _period("kill_after"),
    "AlertPendingExpression": _period("alert_pending_after"),
    "AlertRunningExpression": _period("alert_running_after"),
    "StopProcessDate": same("disable_at"),
    "ConsecutiveJobFailuresThreshold": Property(lambda row: row.disable_after_faulted_jobs),
}
_OF_TIME = {
    "StartProcessCron": same("cron"),
    "StartProcessCronDetails": Property(lambda row: row.cron_details),
    "StartProcessNextOccurrence": same("next_fire_at"),
    "StartStrategy": Property(lambda row: row.count),
}
_OF_QUEUE = {
    "QueueDefinitionId": id_of(QUEUE, "queue"),
    "QueueDefinitionName": same("queue"),
    "ItemsActivationThreshold": Property(lambda row: row.min_items),
    "ItemsPerJobActivationTarget": Property(lambda row: row.items_per_job),
    "MaxJobsForActivation": Property(lambda row: row.max_jobs),
}


def _kind(api_path: str, model: type[TriggerSpec], own: dict[str, Property]) -> Entity[Any]:
    properties = _COMMON | dict.fromkeys(_OF_TIME | _OF_QUEUE, ABSENT) | own
    expansions = {"Release": id_of(RELEASE, "process")}
    return Entity(
        "trigger",
        api_path,
        as_model(model),
        properties,
        expansions=expansions,
        amend=_add_ids_to_pairs,
    )


BY_TIME = _kind("/time-triggers", TimeTrigger, _OF_TIME)
BY_QUEUE = _kind("/queue-triggers", QueueTrigger, _OF_QUEUE)
_KINDS = (BY_TIME, BY_QUEUE)


@endpoints.on("GET", "ProcessSchedules")
async def list_triggers(visit: Visit) -> Shown:
    """Each owner filters, sorts and counts its own. Their two lists are interleaved here."""
    options = reads.Options(visit)
    [(field, descending), *more] = conditions.order(BY_TIME, options.orderby) or [Sort("id")]
    if more or field not in ("id", "name"):
        raise unsupported("ordering triggers by anything but Id or Name alone")
    end, total, lists = options.skip + options.top, 0, []
    for kind in _KINDS:
        rows: list[tuple[Entity[Any], Any]] = []
        while True:
            page = await options.fetch(kind, skip=len(rows), top=min(end + 1, limits.PAGE_ITEMS))
            rows += [(kind, kind.read(row)) for row in page.items]
            if page.next is None or len(rows) > end:
                break
        total += page.total or 0
        lists.append(rows)

    def place(pair: tuple[Entity[Any], Any]) -> Any:
        return pair[1].id if field == "id" else name_key(pair[1].name)

    chosen = list(islice(heapq.merge(*lists, key=place, reverse=descending), options.skip, end))
    shown = {
        kind: iter(await options.show(kind, [row for its, row in chosen if its is kind]))
        for kind in _KINDS
    }
    value = [next(shown[kind]) for kind, _ in chosen]
    return options.reply(value, total, has_more=sum(map(len, lists)) > end)


async def _find(visit: Visit, id: int) -> tuple[Entity[Any], Any]:
    for kind in _KINDS:
        for row in await kind.having(visit, "id", [id]):
            return kind, row
    raise not_found("trigger", id)


@endpoints.on("GET", "ProcessSchedules({id})")
async def get_trigger(visit: Visit, id: int) -> Shown:
    return await reads.single(visit, *await _find(visit, id))


async def _named(visit: Visit, entity: Entity[Any], id: int | None) -> str | None:
    return (await entity.with_id(visit, id)).name if id else None


async def _read(visit: Visit, body: Fields, current_zone: str | None) -> Settings:
    body.refuse(*settings.UNSUPPORTED_IN_TRIGGER)
    if release_id := body.get("ReleaseId", int):
        process = await RELEASE.with_id(visit, release_id)
    else:
        process = await jobs.release_of(visit, body)
    jobs.check_runtime(body, process)
    wanted = settings.of_trigger(body, current_zone) | {
        "process": process.name,
        "calendar": await _named(visit, CALENDAR, settings.calendar_id(body)),
        "target": await jobs.target_of(visit, body),
    }
    if settings.is_queue_trigger(body):
        queue = await _named(visit, QUEUE, body.get("QueueDefinitionId", int))
        wanted["queue"] = queue or read_name(body, "QueueDefinitionName")
    return wanted


@endpoints.on("POST", "ProcessSchedules", 201)
async def create_trigger(visit: Visit) -> Shown:
    body = await visit.body()
    name = await definitions.free_name(visit, body, *_KINDS)
    kind = BY_QUEUE if settings.is_queue_trigger(body) else BY_TIME
    return await definitions.save(visit, kind, name, await _read(visit, body, None))


@endpoints.on("PUT", "ProcessSchedules({id})")
async def replace_trigger(visit: Visit, id: int) -> Shown:
    body, (kind, current) = await visit.body(), await _find(visit, id)
    if settings.is_queue_trigger(body) != (kind is BY_QUEUE):
        raise unsupported("adding or removing a trigger's QueueDefinitionId")
    spec = QueueTriggerSpec if kind is BY_QUEUE else TimeTriggerSpec
    wanted = definitions.kept_settings(body, current, spec)
    wanted |= await _read(visit, body, current.time_zone)
    return await definitions.save(visit, kind, current.name, wanted)


@endpoints.on("DELETE", "ProcessSchedules({id})")
async def delete_trigger(visit: Visit, id: int) -> None:
    kind, row = await _find(visit, id)
    await visit.call("DELETE", kind.path + path(row.name))


@endpoints.on("POST", "ProcessSchedules/~SetEnabled")
async def set_enabled(visit: Visit) -> Shown:
    body = await visit.body()
    action = "enable" if body.need("enabled", bool) else "disable"
    for kind, row in [
        await _find(visit, each) for each in set(body.need("scheduleIds", list[int]))
    ]:
        await visit.call("POST", kind.path + path(row.name, action))
    return {"value": True}
