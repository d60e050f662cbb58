"""What runners can rely on, whichever of their calls are lost, late or repeated."""

import asyncio

from tests.jobs.support import Robot, define_machine, define_process, ids, start, state_of
from workyard.kit.keys import Signer


async def test_a_job_runs_from_its_start_to_its_output(yard, robot):
    await define_process(yard, env={"A": "1", "B": {"from_host": "C"}}, arguments={"a": 1, "b": 1})
    listening = await robot.listen()
    [job] = await start(yard, arguments={"b": 2})
    ending = asyncio.create_task(yard.get(f"/jobs/{job['id']}", wait=60))

    [given] = (await listening)["start"]
    await robot.finish(job["id"], exit_code=0, output={"total": 3})

    assert (given["command"], given["folder"]) == (["sh", "-c", "true"], yard.folder)
    assert given["env"] == {"A": "1", "B": {"from_host": "C"}}
    assert given["arguments"] == {"a": 1, "b": 2}
    ended = await ending
    assert (ended["state"], ended["exit_code"], ended["output"]) == ("successful", 0, {"total": 3})
    assert (ended["machine"], ended["host"]) == (robot.machine, robot.host)
    assert ended["created_at"] < ended["started_at"] < ended["ended_at"]


async def test_a_jobs_key_is_a_workers_for_its_folder_and_itself(yard, robot, book):
    [job] = await start(yard)

    [given] = (await robot.poll())["start"]

    caller = Signer(yard.deployment.secret).read(given["key"])
    folder = await yard.get(f"/folders/{yard.folder}")
    assert (caller.role, caller.job_id, caller.folder_ids) == ("worker", job["id"], {folder["id"]})


async def test_a_lost_reply_is_offered_again_to_that_connection_alone(yard, robot):
    await start(yard, count=2)
    lost = await robot.ask()
    await define_process(yard, script="changed")
    other = await Robot(yard, robot.machine).take()

    assert await robot.poll() == lost
    assert await robot.take() == []
    assert ids(lost["start"]) + other == ids(await yard.all("/jobs", state="running"))


async def test_a_job_stopped_before_its_offer_arrived_comes_with_the_stop(yard, robot):
    [job] = await start(yard)
    await robot.ask()
    await yard.post(f"/jobs/{job['id']}/stop")

    orders = await robot.poll()

    assert ids(orders["start"]) == orders["stop"] == [job["id"]]


async def test_a_restarted_runner_keeps_the_jobs_it_lists_and_the_rest_fault(yard, book):
    old = Robot(yard, await define_machine(yard, 2))
    kept, dropped = await start(yard, count=2)
    await old.take()
    new = old.restarted()
    new.held = {kept["id"]: "running"}

    assert await new.take() == []

    faulted = await yard.get(f"/jobs/{dropped['id']}")
    assert faulted["state"] == "faulted"
    assert "restarted without it" in faulted["reason"]
    assert (await old.refusal())["code"] == "runner_replaced"
    assert [await robot.finish(kept["id"]) for robot in (old, new)] == [409, 204]


async def test_a_replaced_runners_open_poll_is_refused(yard, robot):
    listening = await robot.listen()

    await robot.restarted().poll()

    [error] = await asyncio.gather(listening, return_exceptions=True)
    assert "runner_replaced" in str(error)


async def test_a_runner_takes_nothing_until_it_has_ended_what_was_given_up(yard, robot):
    [job] = await start(yard)
    robot.held = {10**17: "running"}

    assert await robot.poll(wait=60) == {"start": [], "stop": [], "kill": [10**17]}
    assert await robot.take(wait=60) == []
    assert await robot.finish(10**17) == 404
    assert await robot.take() == [job["id"]]


async def test_an_open_poll_gets_the_slot_that_a_finished_job_frees(yard, robot):
    first, second = await start(yard, count=2)
    await robot.take()
    listening = await robot.listen()

    await robot.finish(first["id"])

    orders = await listening
    assert (ids(orders["start"]), orders["kill"]) == ([second["id"]], [])


async def test_each_of_many_waiting_hosts_gets_one_of_a_burst_of_jobs(yard, robot):
    polls = [await Robot(yard, robot.machine).listen() for _ in range(6)]

    jobs = await start(yard, count=6)

    assert sorted([*ids(orders["start"]) for orders in await asyncio.gather(*polls)]) == ids(jobs)


async def test_a_late_poll_does_not_undo_draining(yard, robot):
    await robot.poll(draining=True)
    [job] = await start(yard)

    assert await robot.take(draining=False) == []
    assert await yard.all(f"/machines/{robot.machine}/hosts") == []
    assert await robot.restarted().take() == [job["id"]]


async def test_a_repeated_finish_changes_nothing(yard, robot):
    [job] = await start(yard)
    await robot.take()

    assert [await robot.finish(job["id"], state) for state in ("successful", "faulted")] == [
        204
    ] * 2
    assert await state_of(yard, job) == "successful"


async def test_a_log_is_followed_live_and_repeats_add_nothing(yard, robot):
    [job] = await start(yard)
    await robot.take()
    path = f"/jobs/{job['id']}/log"
    await robot.report(job["id"], "log", offset=0, text="één\0")
    following = asyncio.create_task(yard.get(path, offset=4, wait=60))

    for offset, text in ((0, "één\0"), (3, "\0two")):
        await robot.report(job["id"], "log", offset=offset, text=text)

    assert await following == {"text": "two", "next": 7, "complete": False}
    await robot.finish(job["id"])
    assert await yard.get(path, offset=1) == {"text": "én\ufffdtwo", "next": 7, "complete": True}
    assert (await yard.get(path, offset=7, wait=60))["text"] == ""
    assert (await robot.report(job["id"], "log", offset=7, text="late")).status == 409


async def test_a_log_is_bounded(yard, robot):
    [job] = await start(yard)
    await robot.take()
    text = "\N{EURO SIGN}" * 2**20

    replies = [await robot.report(job["id"], "log", offset=n * 2**20, text=text) for n in (0, 1)]

    assert [reply.status for reply in replies] == [204, 413]
