"""Time triggers while a part of the deployment is away, and everything while it is on hold."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from tests.support.waiting import until
from tests.triggers.support import (
    Trigger,
    add,
    alerts,
    at,
    days_around_now,
    define_calendar,
    now,
    prepare,
)

GRACE = timedelta(seconds=2)
SECOND = timedelta(seconds=1)


@asynccontextmanager
async def stopped(server):
    await asyncio.to_thread(server.stop)
    try:
        yield
    finally:
        await asyncio.to_thread(server.start)


@asynccontextmanager
async def killed(process):
    await process.kill()
    yield
    await process.start()


def instants(first, last):
    return [first + n * SECOND for n in range((last - first) // SECOND + 1)]


@pytest.mark.parametrize("part", ["postgres", "rabbitmq", "job-allocator"])
async def test_the_ticks_of_an_outage_are_one_record_one_alert_and_one_catch_up(deployment, part):
    await deployment.serve("gateway", "trigger-scheduler")
    allocator = await deployment.serve("job-allocator")
    admin = await deployment.tenant("default")
    await admin.put("/processes/book", command=["true"])
    await admin.patch("/settings", misfire_grace=GRACE.seconds)
    triggers = [await Trigger.timed(admin, name, on_misfire=name) for name in ("run_once", "skip")]
    await triggers[-1].fires("launched", at_least=1)

    away = killed(allocator) if part == "job-allocator" else stopped(getattr(deployment, part))
    async with away:
        long_enough = now() + GRACE + 8 * SECOND
        await until(lambda: now() > long_enough)
        if part == "postgres":
            assert deployment.lines("outage.started", service="trigger-scheduler", level="error")
        else:
            assert "no answer" in (await triggers[0].explain())["reason"]
            assert len([f for f in await triggers[0].fires() if not f["outcome"]]) <= 6

    for trigger, catch_ups in zip(triggers, (1, 0), strict=True):
        await until(lambda trigger=trigger: fires_again(trigger, after=long_enough))
        await trigger.do("disable")
        fires, jobs = await trigger.answered(), await trigger.jobs()
        [missed] = [fire["missed"] for fire in fires if fire["outcome"] == "misfired"]
        lost = instants(at(missed["first"]), at(missed["last"]))
        assert missed["count"] == len(lost) >= 5
        made_up = [fire for fire in fires if fire["cause"] == "catch_up"]
        assert [fire["outcome"] for fire in made_up] == ["launched"] * catch_ups

        ran = [at(job["scheduled_at"]) for job in jobs]
        for fire in made_up:
            ran.remove(at(fire["scheduled_at"]))
        assert sorted(ran + lost) == instants(min(ran), max(ran))

    raised = await alerts(admin, at_least=2, severity="error")
    assert sorted((alert["code"], alert["subject"]) for alert in raised) == [
        ("trigger_misfired", "run_once"),
        ("trigger_misfired", "skip"),
    ]


async def fires_again(trigger, after):
    async with trigger.api.deployment.http.get(f"{trigger.api.deployment.url}/readyz") as reply:
        if reply.status != 200:
            return False
    launched = await trigger.fires("launched")
    return len([fire for fire in launched if at(fire["scheduled_at"]) > after]) >= 4


async def test_on_hold_nothing_fires_and_afterwards_everything_goes_on(deployment):
    process = await deployment.serve("all", hold=1)
    admin = await deployment.tenant("default")
    await prepare(admin)
    await add(admin)
    triggers = [await Trigger.timed(admin), await Trigger.on_queue(admin)]
    overdue = at((await triggers[0].get())["next_fire_at"]) + SECOND
    await until(lambda: now() > overdue)
    for trigger in triggers:
        assert (await admin.refused("POST", f"{trigger.path}/run"))["code"] == "on_hold"
        assert "on hold" in (await trigger.explain())["reason"]
        assert await trigger.fires() == []

    await process.stop()
    del process.env["WORKYARD_HOLD"]
    await process.start()
    for trigger in triggers:
        await trigger.jobs(at_least=1)


async def test_queue_triggers_keep_to_their_calendars_while_the_scheduler_is_down(deployment):
    await deployment.serve("gateway", "item-state", "job-allocator", "queue-monitor")
    scheduler = await deployment.serve("trigger-scheduler")
    admin = await deployment.tenant("default")
    await prepare(admin)
    closed = await define_calendar(admin, dates=days_around_now())
    resting = await Trigger.on_queue(admin, "resting", calendar=closed)
    working = await Trigger.on_queue(admin, "working", calendar="BankHoliday")

    await scheduler.kill()
    await add(admin)
    await working.jobs(at_least=1)
    await resting.has_seen(1)
    assert await resting.fires() == []


async def test_a_broken_trigger_stops_no_other_and_an_edit_mends_it(deployment):
    process = await deployment.serve("gateway", "trigger-scheduler", "job-allocator")
    admin = await deployment.tenant("default")
    await admin.put("/processes/book", command=["true"])
    broken = await Trigger.timed(admin, "broken")
    async with deployment.sql("trigger-scheduler") as db:
        await db.execute("UPDATE time_trigger SET time_zone = 'Lost/Atlantis'")
    await (await Trigger.timed(admin, "sound")).jobs(at_least=2)
    assert process.lines("trigger.broken", level="error")

    before = len(await broken.jobs())
    await broken.save(time_zone="Europe/Lisbon")
    await broken.jobs(at_least=before + 1)
    process.log_file.write_text("")  # The exception in it was expected.


async def test_working_time_begins_and_ends_by_the_clock(yard):
    await prepare(yard)
    edge = (now() + timedelta(seconds=65)).replace(second=0, microsecond=0)
    earlier, later = edge - timedelta(hours=1), edge + timedelta(hours=1)
    ending = await define_calendar(yard, working_hours=[f"{earlier:%H:%M}-{edge:%H:%M}"])
    beginning = await define_calendar(yard, working_hours=[f"{edge:%H:%M}-{later:%H:%M}"])
    day = await Trigger.on_queue(yard, "day", calendar=ending, stop_outside_working_time=True)
    night = await Trigger.on_queue(yard, "night", calendar=beginning)
    await add(yard)

    await until(night.jobs, 90)
    assert at((await night.jobs())[0]["created_at"]) >= edge
    [job] = await day.jobs()
    assert at((await yard.wait_for(f"/jobs/{job['id']}", state="stopped"))["ended_at"]) >= edge
