"""UiPath's settings as Workyard's, for the API and for saved files alike. No I/O.

Each function gives every setting that UiPath has a field for, and none of the others.
"""

from datetime import date, datetime, time
from typing import Any, NamedTuple

from msgspec import Raw
from tzlocal.windows_tz import tz_win

from workyard.contracts.documents import encode
from workyard.contracts.values import MINUTE, seconds
from workyard.contracts.zones import zone_named
from workyard.uipath.fields import Fields, given, invalid, unsupported

type Settings = dict[str, Any]

UNSUPPORTED_IN_QUEUE = ("Encrypted", "AnalyticsDataJsonSchema")
UNSUPPORTED_IN_START = (
    *("InputFile", "Attachments", "EntryPointPath", "EnvironmentVariables", "RunAsMe"),
    *("ResumeOnSameContext", "MachineSessionIds"),
)
UNSUPPORTED_IN_TRIGGER = (*UNSUPPORTED_IN_START, "JobFailuresGracePeriodInHours")

JOB_PRIORITIES = frozendict(Low=25, Normal=45, High=65)
AT_ONCE = 0.001
"""The `kill_after` that makes a stop a kill."""
_ALL_ROBOTS = -1


class Robot(NamedTuple):
    """One pair of a target, by UiPath's ids and whatever names came with them."""

    machine_id: int | None
    robot_id: int | None
    machine: str | None = None
    account: str | None = None

    @property
    def names(self) -> dict[str, str]:
        return given(machine=self.machine, account=self.account)


def of_queue(queue: Fields) -> Settings:
    retries = queue.get("AcceptAutomaticallyRetry", bool) and queue.get("MaxNumberOfRetries", int)
    return {
        "description": queue.text("Description") or "",
        "max_retries": retries or 0,
        "retry_abandoned": bool(queue.get("RetryAbandonedItems", bool)),
        "unique_reference": bool(queue.get("EnforceUniqueReference", bool)),
        "sla": (queue.get("SlaInMinutes", float) or 0) * MINUTE or None,
        "sla_risk": (queue.get("RiskSlaInMinutes", float) or 0) * MINUTE or None,
        "payload_schema": queue.json_text("SpecificDataJsonSchema", dict[str, Any]),
        "output_schema": queue.json_text("OutputDataJsonSchema", dict[str, Any]),
    }


def windows_id(zone: str | None) -> str | None:
    return zone and tz_win.get(zone, zone)


def _zone(fields: Fields, current: str | None) -> str | None:
    """Many zones share a Windows id, so a more exact name that agrees with it is kept."""
    windows, iana = fields.text("TimeZoneId"), fields.text("TimeZoneIana")
    name = next((zone for zone in (iana, current) if zone and windows_id(zone) == windows), None)
    name = name or windows or iana
    try:
        return name and zone_named(name).key
    except ValueError as error:
        raise invalid(f"TimeZoneId: {error}") from None


def of_calendar(calendar: Fields, current_zone: str | None = None) -> Settings:
    zone, texts = _zone(calendar, current_zone), calendar.get("ExcludedDates", list[str])
    return {"time_zone": zone, "dates": texts and [_day(text, zone) for text in texts]}


def _day(text: str, zone: str | None) -> date:
    """A day is written as its midnight: as it stands, in UTC, or in the calendar's zone."""
    try:
        moment = datetime.fromisoformat(text)
        for other in ("UTC", zone):
            if moment.time() != time() and moment.tzinfo and other:
                moment = moment.astimezone(zone_named(other))
    except ValueError, OverflowError:
        raise invalid(f"ExcludedDates: {text[:40]!r} is not like 2027-12-25T00:00:00Z.") from None
    if moment.time() != time():
        raise invalid(f"ExcludedDates: {text[:40]!r} is not a midnight, so its day is unclear.")
    return moment.date()


def arguments(start: Fields) -> Raw:
    return Raw(encode(start.json_text("InputArguments", dict[str, Raw]) or {}))


def priority(start: Fields) -> int | None:
    return start.get("SpecificPriorityValue", int) or start.choice("JobPriority", JOB_PRIORITIES)


def priority_band(value: int | None) -> str | None:
    if value is None:
        return None
    return "Low" if value <= 30 else "Normal" if value <= 60 else "High"


def _period(start: Fields, name: str) -> float | None:
    try:
        return seconds(start.text(name) or 0) or None
    except ValueError:
        raise invalid(f"{name} is a number of seconds, as text.") from None


def of_start(start: Fields) -> Settings:
    """Without the target, which takes names."""
    stop_after = _period(start, "StopProcessExpression")
    kills = start.choice("StopStrategy", {"SoftStop": False, "Kill": True})
    return {
        "arguments": arguments(start),
        "priority": priority(start),
        "stop_after": stop_after,
        "kill_after": AT_ONCE if kills and stop_after else _period(start, "KillProcessExpression"),
        "alert_pending_after": _period(start, "AlertPendingExpression"),
        "alert_running_after": _period(start, "AlertRunningExpression"),
    }


def robots(start: Fields) -> list[Robot]:
    pairs = start.parts("MachineRobots")
    if any(pair.in_use(["SessionId"]) for pair in pairs):
        raise unsupported("SessionId in MachineRobots: a target cannot name one host")
    found = [
        Robot(
            *(pair.get("MachineId", int) or None, pair.get("RobotId", int) or None),
            *(pair.text("MachineName"), pair.text("RobotUserName")),
        )
        for pair in pairs
    ]
    return (
        [robot for robot in found if robot.machine_id or robot.robot_id]
        or [Robot(None, each) for each in start.get("RobotIds", list[int]) or ()]
        or [
            Robot(None, robot.need("Id", int), None, robot.text("Name"))
            for robot in start.parts("ExecutorRobots")
        ]
    )


def target(robots: list[Robot]) -> Settings:
    pairs = [robot.names for robot in robots]
    return pairs[0] if len(pairs) == 1 else {"pairs": pairs}


def is_queue_trigger(trigger: Fields) -> bool:
    return bool(trigger.in_use(["QueueDefinitionId", "QueueDefinitionName"]))


def of_trigger(trigger: Fields, current_zone: str | None = None) -> Settings:
    """Without what takes names: the process, queue, calendar and target."""
    common = of_start(trigger) | {
        "description": trigger.text("Description") or "",
        "enabled": trigger.get("Enabled", bool),
        "time_zone": _zone(trigger, current_zone),
        "disable_at": trigger.time("StopProcessDate"),
        "disable_after_faulted_jobs": trigger.get("ConsecutiveJobFailuresThreshold", int) or None,
    }
    if is_queue_trigger(trigger):
        return common | {
            "min_items": trigger.get("ItemsActivationThreshold", int) or 1,
            "items_per_job": trigger.get("ItemsPerJobActivationTarget", int) or None,
            "max_jobs": trigger.get("MaxJobsForActivation", int) or 1,
        }
    if (count := trigger.get("StartStrategy", int)) == _ALL_ROBOTS:
        raise unsupported("StartStrategy -1, for all robots: give a number of jobs, or robots")
    return common | {
        "cron": trigger.need("StartProcessCron", str),
        "cron_details": trigger.text("StartProcessCronDetails"),
        "count": count or 1,
    }


def calendar_id(trigger: Fields) -> int | None:
    return None if trigger.get("UseCalendar", bool) is False else trigger.get("CalendarId", int)
