"""A tick that a calendar moves is served once, whatever is edited meanwhile."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tests.triggers.support import Trigger, alerts, at, define_calendar, now
from tests.triggers.test_schedules import calendar, utc, walk
from workyard.trigger_scheduler import moves
from workyard.trigger_scheduler.cron import parse
from workyard.trigger_scheduler.schedule import Schedule

LONG_AGO = utc("2027-01-01")


def march(text):
    return utc(f"2027-03-{text}")


def schedule(policy, days_off, cron="0 0 9 10 * ?"):
    dates = [f"2027-03-{day:02}" for day in days_off]
    return Schedule(parse(cron), calendar(dates=dates), policy)


def outlook(new, carried, moment):
    fires = walk(replace(new, served=carried.served), moment, march("13 00:00"))
    stranded = carried.stranded and f"{carried.stranded.first:%d %H:%M}"
    return [f"{fire:%d %H:%M}" for fire in fires], stranded


@pytest.mark.parametrize(
    ("policy", "cron", "before", "after", "moment", "fires", "stranded"),
    [
        ("next", "0 0 9 10 * ?", [], [10], "10 12:00", [], None),
        ("next", "0 0 9 10 * ?", [], [10], "10 08:00", ["11 09:00"], None),
        ("next", "0 0 9 10 * ?", [10], [10, 11], "11 12:00", [], None),
        ("next", "0 0 9 10 * ?", [10], [10, 11], "11 08:00", ["12 09:00"], None),
        ("next", "0 0 9 10 * ?", [10], [], "10 12:00", [], "10 09:00"),
        ("next", "0 0 9 10 * ?", [10], [], "11 08:00", [], "10 09:00"),
        ("next", "0 0 9,18 10 * ?", [], [10], "10 12:00", ["11 18:00"], None),
        ("next", "0 0 9,18 9,10 * ?", [9], [9, 10], "10 12:00", ["11 18:00"], None),
        ("next", "0 0 9 * * ?", [], [10], "10 12:00", ["11 09:00", "12 09:00"], None),
        ("previous", "0 0 9 10 * ?", [], [10], "09 12:00", [], "09 09:00"),
        ("previous", "0 0 9 10 * ?", [], [10], "09 08:00", ["09 09:00"], None),
        ("previous", "0 0 9 10 * ?", [10], [], "09 12:00", [], None),
        ("previous", "0 0 9 10 * ?", [10], [], "10 08:00", [], None),
        ("previous", "0 0 9,18 10 * ?", [10], [], "09 12:00", ["10 18:00"], None),
        ("previous", "0 0 9 * * ?", [], [10], "09 12:00", ["11 09:00", "12 09:00"], None),
    ],
)
def test_a_calendar_edit_neither_doubles_nor_loses_a_tick(
    policy, cron, before, after, moment, fires, stranded
):
    old, new, moment = schedule(policy, before, cron), schedule(policy, after, cron), march(moment)
    carried = moves.after_calendar_edit(old, new, LONG_AGO, moment)
    assert outlook(new, carried, moment) == (fires, stranded)

    undone = moves.after_calendar_edit(replace(new, served=carried.served), old, LONG_AGO, moment)
    as_before = outlook(old, moves.Carried(()), moment)[0]
    assert outlook(old, undone, moment) == ([] if stranded else as_before, None)


def test_a_tick_whose_earlier_time_the_trigger_never_saw_is_not_taken_for_served():
    old, new, moment = schedule("previous", [10]), schedule("previous", []), march("09 12:00")
    carried = moves.after_calendar_edit(old, new, march("09 11:00"), moment)
    assert outlook(new, carried, moment) == (["10 09:00"], None)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (schedule("next", [10]), (["11 09:00"], None)),
        (schedule("next", [10], "0 30 9 10 * ?"), (["11 09:30"], None)),
        (schedule("next", [10], "0 0 9 20 * ?"), ([], "11 09:00")),
        (schedule("skip", [10]), ([], "11 09:00")),
    ],
)
def test_a_trigger_edit_keeps_an_owed_run_or_reports_it(new, expected):
    moment = march("10 12:00")
    carried = moves.after_trigger_edit(schedule("next", [10]), new, LONG_AGO, moment)
    assert outlook(new, carried, moment) == expected


async def one_tick_soon(yard, *, day_off, **fields):
    tick = now().replace(microsecond=0) + timedelta(seconds=4)
    name = await define_calendar(yard, dates=[str(tick.date())] * day_off)
    fields |= {"cron": f"{tick:%S %M %H %d %m ? %Y}", "calendar": name}
    return await Trigger.timed(yard, on_non_working_day="next", **fields), name, tick


async def test_listing_the_day_of_a_run_does_not_repeat_it(yard, robot):
    trigger, name, tick = await one_tick_soon(yard, day_off=False)
    await trigger.fires(at_least=1)
    await yard.put(f"/calendars/{name}", dates=[str(tick.date())])
    assert (await trigger.get())["next_fire_at"] is None


async def test_a_moved_run_survives_edits_but_not_a_disabled_trigger(yard, robot):
    trigger, name, tick = await one_tick_soon(yard, day_off=True)
    disabled = await Trigger.timed(yard, "disabled", **trigger.fields, enabled=False)
    await trigger.fires("skipped", at_least=1)

    assert (await disabled.do("enable"))["next_fire_at"] is None
    assert at((await trigger.save(priority=9))["next_fire_at"]) == tick + timedelta(days=1)

    await yard.put(f"/calendars/{name}", dates=[])
    [job] = await trigger.jobs(at_least=1)
    [alert] = await alerts(yard, "trigger_misfired", at_least=1)
    assert (at(job["scheduled_at"]), alert["subject"]) == (tick, trigger.name)
    assert not await disabled.jobs()
