import asyncio
import json

from tests.jobs.support import define_accounts, define_machine, define_process
from tests.support.waiting import until
from tests.triggers.support import (
    FAR_OFF,
    Trigger,
    alerts,
    days_around_now,
    define_calendar,
    next_job,
)


async def test_run_now_ignores_the_calendar_and_the_switch(yard, robot, kind):
    calendar = await define_calendar(yard, dates=days_around_now())
    trigger = await Trigger.idle(yard, kind, calendar=calendar, enabled=False)
    fire = await trigger.run()
    assert (fire["cause"], fire["outcome"], fire["jobs"]) == ("manual", "launched", 1)
    assert (await trigger.explain())["reason"] == "It is disabled."


async def test_a_repeated_run_request_fires_once(yard, robot, kind):
    trigger = await Trigger.idle(yard, kind)
    fires = await asyncio.gather(*(trigger.do("run", request_id="once") for _ in range(4)))
    assert len({fire["id"] for fire in fires}) == 1
    assert len(await trigger.jobs(at_least=1)) == 1


async def test_run_now_needs_no_body(yard, robot, kind):
    trigger = await Trigger.idle(yard, kind)
    assert (await yard.ok("POST", f"{trigger.path}/run"))["cause"] == "manual"


async def test_a_definition_that_omits_enabled_keeps_it(yard, kind):
    trigger = await Trigger.idle(yard, kind)
    await trigger.do("disable")
    assert (await trigger.save(description="deployed again"))["enabled"] is False
    assert (await trigger.save(enabled=True))["enabled"] is True


async def test_a_definition_that_omits_the_zone_keeps_it(tenant, kind):
    trigger = await Trigger.idle(tenant, kind)
    before = await trigger.get()
    await tenant.patch("/settings", time_zone="Asia/Tokyo")
    assert await trigger.save() == before


async def test_the_two_kinds_never_share_an_id(yard, robot):
    triggers = [await Trigger.idle(yard, kind) for kind in ("time", "queue")]
    assert [(await trigger.get())["id"] % 2 for trigger in triggers] == [1, 0]
    assert [(await trigger.run())["id"] % 2 for trigger in triggers] == [1, 0]


async def test_ten_failed_launches_disable_a_trigger_that_never_worked(yard, kind):
    trigger = await Trigger.idle(yard, kind)
    for _ in range(9):
        fire = await trigger.run()
    assert (fire["outcome"], "no process 'book'" in fire["reason"]) == ("failed", True)
    assert (await trigger.get())["enabled"]

    await trigger.run()
    assert "in a row: 10" in (await trigger.get())["disabled_reason"]
    assert "disabled itself" in (await trigger.explain())["reason"]
    await alerts(yard, "trigger_disabled", "open", at_least=1)
    assert len(await alerts(yard, "launch_failed", "open", at_least=1)) == 1
    [entry] = await yard.wait_for_list("/audit", 1, user="workyard")
    assert (entry["action"], entry["name"]) == ("disabled", trigger.name)

    assert (await trigger.do("enable"))["disabled_reason"] is None
    await alerts(yard, state="resolved", at_least=2)
    await trigger.run()
    assert (await trigger.get())["enabled"]


async def test_a_trigger_that_worked_lately_stays_enabled(tenant):
    await tenant.patch("/settings", disable_after_failed_launches=2)
    await define_process(tenant)
    machine = await define_machine(tenant)
    trigger = await Trigger.timed(tenant, cron=FAR_OFF, target={"machine": machine})
    assert (await trigger.run())["outcome"] == "launched"
    await tenant.put(f"/machines/{machine}", slots={"other": 1})
    assert [(await trigger.run())["outcome"] for _ in range(3)] == ["failed"] * 3
    assert (await trigger.get())["enabled"]

    await tenant.patch("/settings", disable_when_failing_for="1ms")
    await trigger.run()
    assert not (await trigger.get())["enabled"]


async def test_a_launch_clears_the_alert_of_failed_ones(yard, kind):
    trigger = await Trigger.idle(yard, kind)
    await trigger.run()
    await alerts(yard, "launch_failed", "open", at_least=1)
    await define_process(yard)
    await trigger.run()
    await alerts(yard, "launch_failed", "resolved", at_least=1)


async def test_two_kinds_with_one_name_have_their_own_alerts(yard):
    timed, on_queue = [await Trigger.idle(yard, kind, name="twin") for kind in ("time", "queue")]
    await timed.run()
    await on_queue.run()
    await alerts(yard, "launch_failed", "open", at_least=2)

    await yard.delete(timed.path)

    await alerts(yard, "launch_failed", "resolved", at_least=1)
    [left] = await alerts(yard, "launch_failed", "open")
    assert "queue trigger" in left["message"]


async def test_faulted_jobs_can_disable_a_trigger(yard, robot, kind):
    trigger = await Trigger.idle(yard, kind, disable_after_faulted_jobs=2)
    for _ in range(2):
        assert (await trigger.get())["enabled"]
        await trigger.run()
        await robot.finish((await next_job(robot))["id"], "faulted")
    shown = await yard.wait_for(trigger.path, enabled=False)
    assert shown["disabled_reason"] == "Its last 2 jobs faulted."


async def test_jobs_are_asked_to_stop_when_an_edit_ends_working_time(yard, robot, kind):
    calendar = await define_calendar(yard)
    trigger = await Trigger.idle(yard, kind, calendar=calendar, stop_outside_working_time=True)
    await trigger.run()
    job = await next_job(robot)
    await yard.put(f"/calendars/{calendar}", dates=days_around_now())
    await yard.wait_for(f"/jobs/{job['id']}", state="stopping")


async def test_a_new_target_or_process_stops_the_jobs_that_wait_for_the_old(yard, robot, kind):
    await define_process(yard, "other")
    trigger = await Trigger.idle(yard, kind)
    await trigger.run()
    await trigger.save(target={"machine": await define_machine(yard)})
    await trigger.run()
    anywhere, stranded = (f"/jobs/{job['id']}" for job in await trigger.jobs())

    await trigger.save(target={"machine": robot.machine})
    assert "another process or target" in (await yard.wait_for(stranded, state="stopped"))["reason"]
    assert (await yard.get(anywhere))["state"] == "pending"

    await trigger.save(process="other")
    await yard.wait_for(anywhere, state="stopped")


async def test_what_a_trigger_uses_cannot_be_deleted(yard, kind):
    await define_process(yard)
    [account] = await define_accounts(yard, 1)
    machine, calendar = await define_machine(yard), await define_calendar(yard)
    target = {"machine": machine.upper(), "account": account}
    trigger = await Trigger.idle(yard, kind, calendar=calendar, target=target, enabled=False)
    used = [f"/machines/{machine}", f"/accounts/{account}", f"/calendars/{calendar}"]
    used += ["/processes/book", *(["/queues/invoices"] if kind == "queue" else [])]
    used += [f"/folders/{yard.folder}"]
    for path in used:
        problem = await yard.refused("DELETE", path)
        assert problem["status"] == 409, path
        assert f"{kind} trigger {trigger.name!r}" in problem["detail"]

    await yard.delete(trigger.path)
    for path in used:
        await yard.delete(path)


async def test_a_lost_answer_is_asked_for_again_and_starts_nothing_more(yard, robot, kind):
    trigger = await Trigger.idle(yard, kind)
    service = {"time": "trigger-scheduler", "queue": "queue-monitor"}[kind]
    async with yard.deployment.sql(service) as db, yard.events("TriggerFired") as heard:
        fire = await trigger.run()
        await db.execute(
            "UPDATE fire SET outcome = NULL, jobs = 0, sent_at = '-infinity', event = $2 "
            "WHERE id = $1",
            *(fire["id"], json.dumps((await heard())["data"])),
        )
    assert await trigger.answered() == [fire]
    assert len(await trigger.jobs()) == 1


async def test_roles_and_folders_bind_triggers(yard, kind):
    trigger = await Trigger.idle(yard, kind)
    viewer, worker = await yard.with_key("viewer"), await yard.with_key("worker")
    stranger = await yard.with_key("operator", folders=["default"])
    reads = [("GET", f"{trigger.path}{action}") for action in ("", "/fires", "/explain")]
    changes = [("POST", f"{trigger.path}/{action}") for action in ("run", "enable", "disable")]
    for method, path in reads:
        await viewer.ok(method, path)
    for method, path in [*changes, ("DELETE", trigger.path)]:
        assert (await viewer.refused(method, path))["status"] == 403
    for method, path in reads + changes:
        for caller in (worker, stranger):
            assert (await caller.refused(method, path))["status"] == 403


async def test_lists_filter_by_process_and_state(yard, kind):
    trigger = await Trigger.idle(yard, kind)
    for filters, names in [
        ({"process": "BOOK", "enabled": "true"}, [trigger.name]),
        ({"process": "other"}, []),
        ({"enabled": "false"}, []),
    ]:
        assert [each["name"] for each in await yard.all(f"/{kind}-triggers", **filters)] == names


async def test_the_log_follows_a_fire_and_holds_no_arguments(yard, robot, kind):
    trigger = await Trigger.idle(yard, kind, arguments={"password": "tell-nobody"})
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    headers = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
    fire = (await yard.call("POST", f"{trigger.path}/run", headers=headers)).json
    for event in ("trigger.fired", "fire.settled"):
        await until(lambda e=event: yard.deployment.lines(e, fire_id=fire["id"], trace_id=trace))
    assert "tell-nobody" not in str(yard.deployment.lines())
