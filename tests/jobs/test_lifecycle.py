"""Starting, stopping, killing and restarting jobs, and their timers and alerts."""

import asyncio
import json

import pytest

from tests.jobs.support import Robot, define_machine, ids, start, state_of, wait_for_alert
from tests.support.waiting import until


@pytest.mark.parametrize("order", ["stop", "kill"])
async def test_a_pending_job_is_stopped_at_once_and_never_starts(yard, robot, order):
    [job] = await start(yard)
    async with yard.events("JobFinished") as heard:
        stopped = await yard.post(f"/jobs/{job['id']}/{order}")
        event = (await heard())["data"]

    assert stopped["state"] == event["state"] == "stopped"
    assert not event["started"]
    assert await robot.take() == []
    assert await yard.post(f"/jobs/{job['id']}/{order}") == stopped


async def test_a_running_job_is_asked_to_stop_and_then_killed(yard, robot):
    [job] = await start(yard)
    await robot.take()

    for order, state in (("stop", "stopping"), ("kill", "terminating")):
        listening = await robot.listen()
        assert (await yard.post(f"/jobs/{job['id']}/{order}"))["state"] == state
        assert (await listening)[order] == [job["id"]]

    assert (await yard.post(f"/jobs/{job['id']}/stop"))["state"] == "terminating"
    await robot.finish(job["id"], "stopped")
    assert (await yard.get(f"/jobs/{job['id']}"))["reason"] == "admin killed it."


async def test_only_a_finished_job_is_restarted_as_a_new_one_outside_its_trigger(
    yard, robot, triggers
):
    options = {"arguments": {"a": 1}, "priority": 7, "target": {"machine": robot.machine}}
    await triggers.fire(queue="invoices", options=options)
    [old] = await yard.all("/jobs")
    path = f"/jobs/{old['id']}/restart"
    assert (await yard.refused("POST", path))["code"] == "job_not_finished"
    await yard.post(f"/jobs/{old['id']}/stop")

    new = await yard.post(path, request_id="once")

    assert await yard.post(path, request_id="once") == new
    assert (new["restart_of"], new["trigger"], new["state"]) == (old["id"], None, "pending")
    assert all(new[name] == old[name] for name in (*options, "scheduled_at"))
    assert (await robot.poll())["start"][0]["queue"] == "invoices"


async def test_a_start_repeated_with_its_request_id_has_one_effect_for_each_caller(yard, book):
    replies = await asyncio.gather(*(start(yard, count=2, request_id="r") for _ in range(5)))
    other = await start(await yard.with_key("operator"), count=2, request_id="r")

    assert [ids(reply) for reply in replies] == [ids(replies[0])] * 5
    assert ids(await yard.all("/jobs")) == ids(replies[0] + other)
    problem = await yard.refused("POST", "/processes/book/jobs", {"request_id": "r"})
    assert problem["code"] == "request_id_reused"


async def test_arguments_and_output_come_back_exactly(yard, robot):
    document = '{"n":1e400,"d":0.10000000000000000000001,"s":"\\u0000"}'
    [job] = (await yard.ok("POST", "/processes/book/jobs", f'{{"arguments":{document}}}'))["items"]
    poll = await yard.call("POST", f"/machines/{robot.machine}/poll", robot.body())
    end = f'{{"connection":"{robot.connection}","state":"successful","output":{document}}}'
    await yard.ok("POST", f"/jobs/{job['id']}/finish", end)

    assert document in poll.text
    assert (await yard.call("GET", "/jobs")).text.count(document) == 2


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ({"count": 10_001}, "10000"),
        ({"count": 5001, "target": {"pairs": [{}, {}]}}, "10,000"),
        ({"arguments": {"a": "x" * 2**20}}, "1 MiB"),
        ({"arguments": {"a": json.loads("[" * 64 + "]" * 64)}}, "64 deep"),
        ({"arguments": {"a": "x" * 10**6}, "count": 17}, "16 MiB"),
    ],
    ids=["count", "pairs", "size", "depth", "reply"],
)
async def test_a_start_past_a_limit_names_it_and_makes_nothing(yard, book, body, limit):
    assert limit in (await yard.refused("POST", "/processes/book/jobs", body))["detail"]
    assert await yard.all("/jobs") == []


async def test_large_arguments_are_spread_over_several_replies(yard, book):
    jobs = ids(await start(yard, count=9, arguments={"a": "x" * 10**6}))
    robot = Robot(yard, await define_machine(yard, 9))

    assert [await robot.take(), await robot.take()] == [jobs[:8], jobs[8:]]
    page = await yard.get("/jobs")
    assert ids(page["items"]) == jobs[:8]
    assert ids((await yard.get("/jobs", cursor=page["next"]))["items"]) == jobs[8:]


async def test_a_list_is_filtered_and_paged_in_either_order(yard, book):
    first, second, third = [*await start(yard) for _ in range(3)]
    await yard.post(f"/jobs/{second['id']}/stop")

    page = await yard.get("/jobs", order="newest", limit=2)
    rest = await yard.get("/jobs", order="newest", cursor=page["next"])

    assert ids(page["items"] + rest["items"]) == ids([third, second, first])
    assert ids(await yard.all("/jobs", state="pending", process="BOOK")) == ids([first, third])
    between = {"since": second["created_at"], "until": third["created_at"]}
    assert ids(await yard.all("/jobs", **between)) == [second["id"]]
    assert await yard.all("/jobs", process="other") == []


async def test_stop_after_counts_from_creation_and_kill_after_from_the_stop(yard, robot):
    [asked] = await start(yard, kill_after=0.05)
    await robot.take()
    [pending] = await start(yard, stop_after=0.1)

    assert "stop_after" in (await yard.get(f"/jobs/{pending['id']}", wait=30))["reason"]
    assert await state_of(yard, asked) == "running"
    await yard.post(f"/jobs/{asked['id']}/stop")
    await yard.wait_for(f"/jobs/{asked['id']}", state="terminating")


async def test_stop_after_asks_a_running_job_to_stop(yard, robot):
    [job] = await start(yard, stop_after="1h")
    await robot.take()

    async with yard.deployment.sql("job-allocator") as db:
        await db.execute(
            "UPDATE job SET stop_at = stop_at - interval '1h' WHERE id = $1", job["id"]
        )

    assert (await robot.poll(wait=30))["stop"] == [job["id"]]


async def test_alerts_on_late_jobs_clear_with_the_last_of_them(yard, robot):
    first, second = await start(yard, count=2, alert_pending_after=0.01, alert_running_after=0.01)
    await wait_for_alert(yard, "job_pending_too_long", folder=yard.folder, count=2)
    await robot.take()
    await wait_for_alert(yard, "job_running_too_long", folder=yard.folder, subject="book")

    await robot.finish(first["id"])
    await wait_for_alert(yard, "job_running_too_long", "resolved", folder=yard.folder)
    assert [alert["code"] for alert in await yard.all("/alerts", state="open")] == [
        "job_pending_too_long"
    ]
    await yard.post(f"/jobs/{second['id']}/stop")
    await wait_for_alert(yard, "job_pending_too_long", "resolved", folder=yard.folder)


async def test_the_alert_on_faults_clears_when_a_later_job_succeeds(yard, robot):
    await start(yard, count=3)
    for state in ("faulted", "successful", "faulted"):
        await robot.finish(*await robot.take(), state, reason="It broke.")
    alert = await wait_for_alert(yard, "job_faulted", folder=yard.folder, count=2)
    assert "It broke." in alert["message"]

    await start(yard)
    await robot.finish(*await robot.take())

    await wait_for_alert(yard, "job_faulted", "resolved", id=alert["id"])


async def test_a_silent_runner_is_lost_and_its_late_success_is_made_known(yard, book):
    robot = Robot(yard, await define_machine(yard, lost_after=1))
    drained = Robot(yard, await define_machine(yard, lost_after=1))
    await drained.poll(draining=True)
    [job] = await start(yard)
    await robot.take()

    lost = await yard.get(f"/jobs/{job['id']}", wait=30)

    assert lost["state"] == "faulted"
    assert "silent" in lost["reason"]
    assert await yard.all(f"/machines/{robot.machine}/hosts") == []
    alert = await wait_for_alert(yard, "runner_lost", subject=robot.machine)
    await until(lambda: yard.deployment.lines("host.left", machine=drained.machine))
    assert not yard.deployment.lines("host.lost", machine=drained.machine)

    assert (await robot.poll())["kill"] == [job["id"]]
    await wait_for_alert(yard, "runner_lost", "resolved", id=alert["id"])
    assert [await robot.finish(job["id"], output={"paid": 1}) for _ in range(2)] == [409, 409]
    late = await yard.get(f"/jobs/{job['id']}")
    assert (late["state"], late["output"]) == ("faulted", {"paid": 1})
    assert late["reason"].count("had succeeded") == 1
    await wait_for_alert(yard, "job_succeeded_late", folder=yard.folder)
    refusal = await yard.refused("POST", f"/jobs/{job['id']}/restart")
    assert (refusal["status"], refusal["code"]) == (409, "job_succeeded_late")
    assert (await yard.post(f"/jobs/{job['id']}/restart", force=True))["restart_of"] == job["id"]
