import copy
from datetime import timedelta
from itertools import pairwise

import pytest

from tests.jobs.support import define_process
from tests.support.waiting import until
from tests.triggers.support import (
    Trigger,
    add,
    alerts,
    at,
    days_around_now,
    define_calendar,
    next_job,
    now,
    prepare,
)


class Worker:
    """A job's program, moved step by step."""

    def __init__(self, api, job):
        self.api, self.id, self.item = copy.replace(api, key=job["key"]), job["id"], None

    async def claim(self):
        self.item = next(iter((await self.api.post("/queues/invoices/claim"))["items"]), None)
        return self.item

    async def finish(self):
        item, self.item = self.item, None
        await self.api.post(f"/items/{item['id']}/result", claim=item["claim"], status="successful")


async def start_workers(api, robot):
    return [Worker(api, job) for job in (await robot.poll())["start"]]


async def test_three_items_start_three_jobs_and_two_more_start_two(yard, robot):
    trigger = await Trigger.on_queue(yard, min_items=1, max_jobs=10, items_per_job=1)
    await add(yard, 3)
    await trigger.has_seen(3)
    assert [bool(await each.claim()) for each in await start_workers(yard, robot)] == [True] * 3

    await add(yard, 2)
    await trigger.has_seen(5)
    assert [fire["jobs"] for fire in await trigger.fires()] == [3, 2]
    explained = await trigger.explain()
    numbers = {"ready": 2, "in_progress": 3, "active": 5, "arrived": 0, "by_backlog": 5}
    assert numbers.items() <= explained.items()


async def test_a_steady_stream_starts_jobs_at_11_15_and_19_seconds(yard, robot):
    trigger = await Trigger.on_queue(yard, min_items=31, max_jobs=3, items_per_job=10)
    workers, starts, done, done_at = [], [], 0, {}
    for second in range(1, 36):
        for worker in workers:
            if worker.item:
                await worker.finish()
                done += 1
        done_at[second] = done
        if second <= 20:
            await add(yard, 3)
            await trigger.has_seen(3 * second)
            started = await start_workers(yard, robot)
            workers, starts = workers + started, starts + [second] * len(started)
        for worker in workers:
            await worker.claim()
    assert starts == [11, 15, 19]
    assert (done_at[20], done_at[34] < 60, done_at[35]) == (15, True, 60)


async def test_a_new_or_enabled_trigger_sees_what_is_already_there(yard, robot):
    await add(yard)
    await (await Trigger.on_queue(yard)).jobs(at_least=1)
    second = await Trigger.on_queue(yard, "second", enabled=False)
    await second.do("enable")
    await second.jobs(at_least=1)


async def test_run_now_stays_within_max_jobs(yard, robot):
    trigger = await Trigger.on_queue(yard, max_jobs=2, items_per_job=1)
    assert [(await trigger.run())["jobs"] for _ in range(3)] == [1, 1, 0]


async def test_a_deferred_item_starts_a_job_when_it_falls_due(yard, robot):
    trigger = await Trigger.on_queue(yard)
    due = now() + timedelta(seconds=0.7)
    await add(yard, defer_until=due.isoformat())
    [job] = await trigger.jobs(at_least=1)
    assert at(job["created_at"]) >= due


async def test_max_wait_starts_one_job_below_min_items(yard, robot):
    trigger = await Trigger.on_queue(yard, min_items=9, max_jobs=5, items_per_job=1, max_wait=0.7)
    before = now()
    await add(yard, 3)
    [job] = await trigger.jobs(at_least=1)
    assert at(job["created_at"]) >= before + timedelta(seconds=0.7)


async def test_a_paused_queue_starts_a_job_when_it_is_resumed(yard, robot):
    await yard.post("/queues/invoices/pause")
    trigger = await Trigger.on_queue(yard)
    await add(yard)
    await trigger.has_seen(1)
    assert "is paused" in (await trigger.explain())["reason"]
    assert not await trigger.fires()
    await yard.post("/queues/invoices/resume")
    await trigger.jobs(at_least=1)


async def test_the_end_of_a_job_starts_another_for_what_is_left(yard, robot):
    trigger = await Trigger.on_queue(yard)
    await add(yard, 2)
    worker = Worker(yard, await next_job(robot))
    await worker.claim()
    await worker.finish()
    await robot.finish(worker.id)
    await trigger.jobs(at_least=2)
    assert (await trigger.stored())["setbacks"] == 0


async def test_items_of_a_non_working_day_get_their_job_once_it_is_a_working_day(yard, robot):
    calendar = await define_calendar(yard)
    trigger = await Trigger.on_queue(yard, calendar=calendar)
    await yard.put(f"/calendars/{calendar}", dates=days_around_now())
    await add(yard)
    await trigger.has_seen(1)
    assert not await trigger.fires()
    assert "non-working day" in (await trigger.explain())["reason"]

    await yard.put(f"/calendars/{calendar}", dates=[])
    await trigger.jobs(at_least=1)


@pytest.mark.parametrize("state", ["faulted", "successful"])
async def test_jobs_that_get_nothing_done_are_started_ever_more_slowly(yard, robot, state):
    trigger = await Trigger.on_queue(yard)
    await trigger.has_seen(0)
    await add(yard, 10)
    for _ in range(3):
        await robot.finish((await next_job(robot))["id"], state)
    worker = Worker(yard, await next_job(robot))
    times = [at(fire["created_at"]) for fire in await trigger.fires()]
    waits = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    assert all(wait >= least for wait, least in zip(waits, [0.2, 0.4, 0.8], strict=True)), waits
    assert len(await alerts(yard, "trigger_backing_off", at_least=1)) == 1

    await worker.claim()
    await worker.finish()
    await robot.finish(worker.id)
    await alerts(yard, "trigger_backing_off", "resolved", at_least=1)
    assert (await trigger.stored())["setbacks"] == 0


async def test_jobs_that_run_out_of_time_while_pending_are_a_setback(yard, robot):
    trigger = await Trigger.on_queue(yard, stop_after="10ms")
    await add(yard)
    await alerts(yard, "trigger_backing_off", at_least=1)
    assert (await trigger.stored())["setbacks"]
    await trigger.do("disable")


async def test_a_surplus_job_that_found_nothing_is_no_setback(yard, robot):
    trigger = await Trigger.on_queue(yard)
    await trigger.run()
    worker = Worker(yard, await next_job(robot))
    assert await worker.claim() is None
    await add(yard)
    await robot.finish(worker.id)
    await trigger.jobs(at_least=2)
    assert (await trigger.stored())["setbacks"] == 0


async def test_failed_launches_are_tried_again_more_slowly_until_they_work(yard):
    await yard.put("/queues/invoices")
    trigger = await Trigger.on_queue(yard)
    await add(yard)
    first, second, third, *_ = await trigger.fires("failed", at_least=3)
    assert at(third["created_at"]) - at(second["created_at"]) >= timedelta(seconds=0.4)
    assert "no process 'book'" in first["reason"]
    await define_process(yard)
    await trigger.jobs(at_least=1)
    assert len(await alerts(yard, at_least=1)) == 1


async def test_an_edit_ends_the_wait(yard, robot):
    trigger = await Trigger.on_queue(yard)
    async with yard.deployment.sql("queue-monitor") as db:
        await db.execute(
            "UPDATE queue_trigger SET setbacks = 9, wait_until = now() + '1 hour', "
            "setback = 'job 1 faulted', version = version + 1 WHERE id = $1",
            (await trigger.get())["id"],
        )
    await add(yard)
    await trigger.has_seen(1)
    assert "because job 1 faulted" in (await trigger.explain())["reason"]
    await trigger.save(description="mended")
    await trigger.jobs(at_least=1)


async def test_without_its_queue_a_trigger_fails_and_says_why(yard):
    await define_process(yard)
    trigger = await Trigger.on_queue(yard)
    [fire, *_] = await trigger.fires("failed", at_least=1)
    assert fire["reason"] == "There is no queue 'invoices'."
    await yard.put("/queues/invoices")
    await add(yard)
    await trigger.jobs(at_least=1)


async def test_the_recheck_finds_items_of_which_no_event_told(tenant):
    await prepare(tenant)
    await tenant.patch("/settings", queue_recheck_interval=0.3)
    trigger = await Trigger.on_queue(tenant)

    async def looks_often():
        due_at = (await trigger.stored())["due_at"]
        return now() < due_at < now() + timedelta(seconds=1)

    await until(looks_often)
    async with tenant.deployment.sql("queue-monitor") as db:
        deaf = "UPDATE queue_trigger SET queue_key = '' WHERE tenant_id = $1"
        await db.execute(deaf, tenant.tenant_id)
    await add(tenant)
    await trigger.jobs(at_least=1)
    await trigger.do("disable")


async def test_a_fire_continues_the_trace_of_its_item(yard, robot):
    trigger = await Trigger.on_queue(yard)
    await trigger.has_seen(0)
    traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    async with yard.events("TriggerFired") as heard:
        await yard.call("POST", "/queues/invoices/items", {}, {"traceparent": traceparent})
        assert (await heard())["traceparent"][:35] == traceparent[:35]


@pytest.mark.parametrize(
    "fields", [{"max_jobs": 2}, {"target": {"pairs": [{"machine": "a"}]}}, {"min_items": 0}]
)
async def test_settings_that_make_no_sense_are_refused(yard, fields):
    body = {"process": "book", "queue": "invoices"} | fields
    assert (await yard.refused("PUT", "/queue-triggers/t", body))["status"] == 422
