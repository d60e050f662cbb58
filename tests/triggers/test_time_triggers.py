import json
from datetime import timedelta
from itertools import pairwise

import pytest

from tests.triggers.support import FAR_OFF, Trigger, alerts, at, now, prepare

pytestmark = pytest.mark.usefixtures("robot")


async def test_each_tick_starts_its_jobs_and_is_recorded(yard):
    trigger = await Trigger.timed(yard, count=2, arguments={"region": "north"}, priority=70)
    await trigger.fires("launched", at_least=2)
    assert (await trigger.do("disable"))["next_fire_at"] is None

    fires, jobs = await trigger.answered(), await trigger.jobs()
    ticks = [at(fire["scheduled_at"]) for fire in fires]
    assert all(later - earlier == timedelta(seconds=1) for earlier, later in pairwise(ticks))
    assert {(fire["cause"], fire["outcome"], fire["jobs"]) for fire in fires} == {
        ("schedule", "launched", 2)
    }
    assert [at(job["scheduled_at"]) for job in jobs] == sorted(ticks * 2)
    assert (jobs[0]["arguments"], jobs[0]["priority"]) == ({"region": "north"}, 70)


async def test_by_default_a_tick_is_skipped_while_its_job_is_pending(yard):
    trigger = await Trigger.timed(yard, strategy=None)
    [skipped, *_] = await trigger.fires("skipped", at_least=1)
    await trigger.do("disable")
    assert "pending jobs" in skipped["reason"]
    assert len(await trigger.jobs()) == 1


async def test_arguments_reach_the_job_digit_for_digit(yard):
    amount = "0.12345678901234567890123456789"
    body = json.dumps({"process": "book", "cron": FAR_OFF, "arguments": {"amount": "?"}})
    await yard.ok("PUT", "/time-triggers/tick", body.replace('"?"', amount))
    await yard.post("/time-triggers/tick/run")
    await yard.wait_for_list("/jobs", 1)
    assert amount in (await yard.call("GET", "/jobs")).text


async def test_an_unchanged_definition_changes_nothing(yard):
    trigger = await Trigger.timed(yard, cron=FAR_OFF)
    before = await trigger.get()
    assert await trigger.save() == before
    assert await trigger.save(time_zone=before["time_zone"], enabled=True) == before


async def test_edits_neither_lose_nor_double_a_tick(yard):
    trigger = await Trigger.timed(yard)
    edits = 0
    while len(await trigger.fires()) < 3:
        await trigger.save(description=f"edit {(edits := edits + 1)}")
    await trigger.do("disable")
    ticks = [at(fire["scheduled_at"]) for fire in await trigger.answered()]
    assert all(later - earlier == timedelta(seconds=1) for earlier, later in pairwise(ticks))


async def test_enabling_makes_up_no_past_tick(yard):
    trigger = await Trigger.timed(yard, enabled=False)
    clock = await Trigger.timed(yard, "clock")
    await clock.fires(at_least=1)
    await clock.do("disable")

    before = now()
    await trigger.do("enable")
    [first, *_] = await trigger.fires(at_least=1)
    await trigger.do("disable")
    assert at(first["scheduled_at"]) > before
    assert first["cause"] == "schedule"


async def test_the_zone_is_the_tenants_at_first_and_then_the_triggers_own(tenant):
    await tenant.patch("/settings", time_zone="Asia/Tokyo")
    trigger = await Trigger.timed(tenant, cron="0 0 9 1 1 ? 2199")
    await tenant.patch("/settings", time_zone="Europe/Paris")
    shown = await trigger.get()
    assert (shown["time_zone"], shown["next_fire_at"]) == ("Asia/Tokyo", "2199-01-01T00:00:00Z")

    shown = await trigger.save(time_zone="Nepal Standard Time")
    assert shown["next_fire_at"] == "2199-01-01T03:15:00Z"


@pytest.mark.parametrize(
    ("cron", "words"),
    [("0 0 25 * * ?", "hour"), ("0 0 0 30 2 ?", "never"), ("0 0 0 1 1 ? 2020", "have passed")],
)
async def test_an_expression_that_will_not_fire_is_refused(yard, cron, words):
    problem = await yard.refused("PUT", "/time-triggers/tick", {"process": "book", "cron": cron})
    assert problem["code"] == "invalid_cron"
    assert words in problem["detail"]


async def test_a_one_off_trigger_that_has_run_can_be_applied_again(yard):
    soon = now() + timedelta(seconds=3)
    trigger = await Trigger.timed(yard, cron=f"{soon:%S %M %H %d %m ? %Y}")
    await trigger.fires("launched", at_least=1)
    assert (await trigger.save())["next_fire_at"] is None
    assert "have passed" in (await trigger.explain())["reason"]


async def test_nothing_fires_from_disable_at_on(yard):
    end = now().replace(microsecond=0) + timedelta(seconds=3)
    trigger = await Trigger.timed(yard, disable_at=end.isoformat())
    shown = await yard.wait_for(trigger.path, enabled=False)
    assert "disable_at" in shown["disabled_reason"]
    assert all(at(fire["scheduled_at"]) < end for fire in await trigger.fires())
    assert (await yard.refused("POST", f"{trigger.path}/enable"))["code"] == "disable_at_passed"
    assert await trigger.save(enabled=True) == shown


@pytest.mark.parametrize(("on_misfire", "catch_ups"), [("run_once", 1), ("skip", 0)])
async def test_days_of_missed_ticks_are_one_record(yard, on_misfire, catch_ups):
    trigger = await Trigger.timed(yard, on_misfire=on_misfire)
    first = now().replace(microsecond=0) - timedelta(days=3)
    async with yard.deployment.sql("trigger-scheduler") as db:
        await db.execute(
            "UPDATE time_trigger SET next_fire_at = $2, due_at = $2 WHERE id = $1",
            *((await trigger.get())["id"], first),
        )
    [alert] = await alerts(yard, "trigger_misfired", at_least=1)
    await trigger.do("disable")

    fires = await trigger.answered()
    [missed] = [fire["missed"] for fire in fires if fire["outcome"] == "misfired"]
    assert at(missed["first"]) == first
    assert missed["count"] == (at(missed["last"]) - first).total_seconds() + 1 > 259_000
    assert [fire["scheduled_at"] for fire in fires if fire["cause"] == "catch_up"] == [
        missed["last"]
    ] * catch_ups
    assert (alert["severity"], alert["subject"]) == ("error", "tick")


async def test_a_second_outage_has_its_own_record_and_alert(yard):
    trigger = await Trigger.timed(yard, cron=FAR_OFF, on_misfire="skip")
    trigger_id = (await trigger.get())["id"]

    async def miss(days_ago, *, noticed_then):
        tick = now() - timedelta(days=days_ago)
        async with yard.deployment.sql("trigger-scheduler") as db:
            await db.execute(
                "UPDATE time_trigger SET next_fire_at = $2, due_at = $2 WHERE id = $1",
                *(trigger_id, tick),
            )
            await yard.wait_for(trigger.path, next_fire_at="2199-01-01T00:00:00Z")
            if noticed_then:
                await db.execute(
                    "UPDATE fire SET created_at = $2, joined_at = $2 WHERE trigger_id = $1",
                    *(trigger_id, tick),
                )

    await miss(21, noticed_then=False)
    await miss(20, noticed_then=True)
    [alert] = await alerts(yard, "trigger_misfired", at_least=1)
    await yard.post(f"/alerts/{alert['id']}/resolve")
    await miss(1, noticed_then=False)

    assert [fire["missed"]["count"] for fire in await trigger.fires()] == [2, 1]
    assert len(await alerts(yard, "trigger_misfired", "open", at_least=1)) == 1


async def test_explain_names_the_next_fire_and_the_last(yard):
    trigger = await Trigger.timed(yard, cron="0 30 9 1 1 ? 2199", time_zone="Europe/Paris")
    fire = await trigger.run()
    explained = await trigger.explain()
    assert explained["reason"] == "It fires next at 2199-01-01 09:30:00 Europe/Paris."
    assert explained["last_fire"] == fire
    assert "09:30" in explained["description"]


async def test_explain_says_that_launches_fail(yard):
    trigger = await Trigger.timed(yard, cron=FAR_OFF, process="gone")
    await trigger.run()
    assert "launches fail: there is no process 'gone'" in (await trigger.explain())["reason"]
    await trigger.save(process="book")
    assert (await trigger.explain())["reason"].startswith("It fires next")


async def test_the_preview_lists_and_describes(yard):
    preview = await yard.post(
        "/cron/preview",
        cron="30 2 * * *",
        time_zone="Europe/Paris",
        after="2027-03-27T12:00:00Z",
        count=2,
    )
    assert preview["next"] == ["2027-03-28T01:30:00Z", "2027-03-29T00:30:00Z"]
    assert "02:30" in preview["description"]


async def test_old_fires_are_forgotten(tenant):
    await prepare(tenant)
    trigger = await Trigger.timed(tenant, cron=FAR_OFF)
    await trigger.run()
    await tenant.patch("/settings", history_retention="1ms")
    await tenant.wait_for(f"{trigger.path}/fires", items=[])
