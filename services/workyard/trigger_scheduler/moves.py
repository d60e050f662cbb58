"""Serving each moved tick once across an edit. Nothing here reads a clock or does I/O."""

from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import NamedTuple

from workyard.trigger_scheduler.schedule import JUST, Schedule, Served
from workyard.trigger_scheduler.turns import Missed
from workyard.triggers.working_time import ONE_DAY


class Carried(NamedTuple):
    served: Served
    stranded: Missed | None = None
    """Runs that were still to come, and for which the edit leaves no time."""


def after_calendar_edit(old: Schedule, new: Schedule, since: datetime, now: datetime) -> Carried:
    """`old` has been followed from `since` to `now`, and `new` has the same ticks."""
    served = history(old, since, now)
    if stranded := _stranded(old, new, now):
        served += _passed(new, now)
    return Carried(_worth_keeping(new, served, now), stranded)


def after_trigger_edit(old: Schedule, new: Schedule, since: datetime, now: datetime) -> Carried:
    served = history(old, since, now)
    owed = _owed(old, served, now)
    carried = afresh(new, now)
    if same_ticks(old, new) and old.on_non_working_day != "skip":
        carried = after_calendar_edit(old, new, since, now)
    elif same_ticks(old, new) or owed:
        carried = Carried(_worth_keeping(new, served, now))
    if owed and not _owed(new, served, now):
        return Carried(afresh(new, now).served, Missed(owed, owed, 1))
    return carried


def afresh(new: Schedule, now: datetime, served: Served = ()) -> Carried:
    """For a trigger that is made or enabled: no tick up to now is owed."""
    return Carried(_worth_keeping(new, served + _up_to(new, now), now))


def same_ticks(old: Schedule, new: Schedule) -> bool:
    return (old.cron, old.working_time.zone) == (new.cron, new.working_time.zone)


def history(old: Schedule, since: datetime, now: datetime) -> Served:
    """The ticks that have had their turn."""
    if old.on_non_working_day == "previous":
        # A future tick is served only if the trigger has made an earlier run just for it.
        day_start = _start_of(old, old.working_day(_local(old, now).date()))
        had_its_own = replace(old, on_non_working_day="skip", served=()).span(day_start, now)[0]
        if had_its_own or not old.span(max(since, day_start), now)[0]:
            return old.served + _up_to(old, now)
    return old.served + _passed(old, now)


def _passed(schedule: Schedule, now: datetime) -> Served:
    """The ticks that this schedule puts at `now` or earlier."""
    calendar, local = schedule.working_time, _local(schedule, now)
    today, is_off = local.date(), calendar.day_off(local.date())
    match schedule.on_non_working_day:
        case "skip":
            return _up_to(schedule, now)
        case "next":
            eve = _end_of(calendar.nearest_working_day(today - ONE_DAY, -ONE_DAY))
            return (eve,) if is_off else (eve, local)
        case "previous":
            last = calendar.nearest_working_day(today + ONE_DAY, ONE_DAY) - ONE_DAY
            if is_off:
                return (_end_of(last),)
            return _end_of(today - ONE_DAY), datetime.combine(last, local.time())


def _stranded(old: Schedule, new: Schedule, now: datetime) -> Missed | None:
    ahead = replace(new, served=old.served + _passed(old, now))
    whole_days = max(mark.date() for mark in ahead.served if mark.time() == time.max)
    after = _start_of(new, new.working_day(whole_days + ONE_DAY)) - JUST
    stranded = None
    while (tick := ahead.next_after(after)) and tick <= now:
        after = min(now, _start_of(new, _local(new, tick).date() + ONE_DAY) - JUST)
        # Ticks that land on the same instant fire once, also if that one has fired already.
        if not replace(old, served=()).span(tick, after)[0]:
            count, last = ahead.span(tick, after)
            missed = Missed(tick, last or tick, count)
            stranded = stranded | missed if stranded else missed
    return stranded


def _owed(schedule: Schedule, served: Served, now: datetime) -> datetime | None:
    """The next fire, if it is there only for ticks that have passed."""
    if schedule.on_non_working_day != "next":
        return None
    fire = replace(schedule, served=served).next_after(now)
    without = replace(schedule, served=served + _up_to(schedule, now)).next_after(now)
    return None if fire == without else fire


def _worth_keeping(schedule: Schedule, served: Served, now: datetime) -> Served:
    if schedule.on_non_working_day == "skip" and max(served) <= _local(schedule, now):
        return ()
    kept: list[datetime] = []
    for mark in sorted(served, reverse=True):
        if not kept or mark.time() > kept[-1].time():
            kept.append(mark)
    return tuple(kept)


def _up_to(schedule: Schedule, now: datetime) -> Served:
    local = _local(schedule, now)
    return _end_of(local.date() - ONE_DAY), local


def _local(schedule: Schedule, moment: datetime) -> datetime:
    return moment.astimezone(schedule.working_time.zone).replace(tzinfo=None)


def _start_of(schedule: Schedule, day: date) -> datetime:
    return datetime.combine(day, time(), schedule.working_time.zone).astimezone(UTC)


def _end_of(day: date) -> datetime:
    return datetime.combine(day, time.max)
