"""How many jobs a fire creates."""

from datetime import UTC, datetime

import pytest

from tests.jobs.support import (
    Robot,
    define_accounts,
    define_machine,
    define_process,
    ids,
    new_id,
    start,
    state_of,
)


@pytest.mark.parametrize(
    ("pending", "wanted", "created"),
    [(3, 5, 2), (11, 13, 2), (15, 13, 0), (6, 20, 14), (4, 10, 6)],
)
async def test_per_process_tops_up_the_pending_jobs(yard, triggers, pending, wanted, created):
    await start(yard, count=pending)

    settled = await triggers.fire(wanted)

    assert (settled["outcome"], settled["jobs"]) == ("launched" if created else "skipped", created)
    assert len(await yard.all("/jobs")) == pending + created


async def test_fires_of_13_and_20_at_once_make_20_jobs(yard, triggers):
    await triggers.send(triggers.draft(13), triggers.draft(20, trigger_id=new_id()))

    assert {(await triggers.settled())["jobs"] for _ in range(2)} == {13, 7}
    assert len(await yard.all("/jobs")) == 20


async def test_per_trigger_tops_up_its_own_unfinished_jobs(yard, triggers):
    robot = Robot(yard, await define_machine(yard, 4))
    await triggers.fire(9, "per_trigger")
    await start(yard, count=5)
    for job_id in (await robot.take())[:2]:
        await robot.finish(job_id)

    assert (await triggers.fire(9, "per_trigger"))["jobs"] == 2
    assert (await triggers.fire(9, "per_trigger"))["outcome"] == "skipped"


async def test_no_limit_counts_nothing(triggers):
    assert [(await triggers.fire(5, "no_limit"))["jobs"] for _ in range(2)] == [5, 5]


@pytest.mark.parametrize("second_has_started", [False, True])
async def test_a_robot_has_at_most_one_pending_job(yard, triggers, robot, second_has_started):
    await triggers.fire(scheduled_at="2030-01-02T11:20:00Z")
    [first] = await robot.take()
    await triggers.fire(scheduled_at="2030-01-02T11:21:00Z")
    if second_has_started:
        await robot.finish(first)
        await robot.take()

    third = await triggers.fire(scheduled_at="2030-01-02T11:25:00Z")

    [pending] = await yard.all("/jobs", state="pending")
    if second_has_started:
        assert (third["outcome"], pending["scheduled_at"]) == ("launched", "2030-01-02T11:25:00Z")
    else:
        assert (third["outcome"], pending["scheduled_at"]) == ("skipped", "2030-01-02T11:21:00Z")
        assert "robots already have pending jobs for this process" in third["reason"]


async def test_per_process_counts_only_equal_work(yard, triggers, robot):
    await define_process(yard, arguments={"b": 2})
    await define_process(yard, "other")
    fires = [
        {"options": {"arguments": {"a": 1}}},
        {"options": {"arguments": {"b": 2.0, "a": 1}}},
        {"options": {"arguments": {"a": 2}}},
        {"options": {"arguments": {"a": 1}, "target": {"machine": robot.machine}}},
        {"options": {"arguments": {"a": 1, "b": 2}}, "process": "other"},
    ]

    assert [(await triggers.fire(**fire))["jobs"] for fire in fires] == [1, 0, 1, 1, 1]


@pytest.mark.parametrize("strategy", ["per_process", "per_trigger"])
async def test_each_pair_is_topped_up_by_itself(yard, triggers, strategy):
    accounts = await define_accounts(yard, 2)
    machine = await define_machine(yard, accounts=accounts)
    options = {"target": {"pairs": [{"account": each, "machine": machine} for each in accounts]}}
    await triggers.fire(2, strategy, options=options)
    await yard.post(f"/jobs/{ids(await yard.all('/jobs'))[-1]}/stop")

    await triggers.fire(2, strategy, options=options)

    pending = await yard.all("/jobs", state="pending")
    assert [job["account"] for job in pending] == sorted(accounts * 2, key=accounts.index)


async def test_a_cap_on_a_triggers_jobs_holds_when_its_target_changes(triggers, robot):
    assert (await triggers.fire(3, "per_trigger", at_most=1))["jobs"] == 1

    moved = await triggers.fire(3, "per_trigger", options={"target": {"machine": robot.machine}})

    assert moved["jobs"] == 2


async def test_a_repeated_fire_gets_its_first_outcome_and_no_job(yard, triggers):
    fire = triggers.draft(2, "no_limit")
    await triggers.send(fire, fire)
    first = await triggers.settled()

    await triggers.send(fire | {"expires_at": "2020-01-01T00:00:00Z"})

    assert await triggers.settled() == first
    assert len(await yard.all("/jobs")) == first["jobs"] == 2


@pytest.mark.parametrize(
    ("fields", "outcome", "cause"),
    [
        ({"expires_at": "2020-01-01T00:00:00Z"}, "misfired", "too late"),
        ({"process": "gone"}, "failed", "no process 'gone'"),
        ({"options": {"target": {"machine": "gone"}}}, "failed", "no machine 'gone'"),
        ({"options": {"priority": 0}}, "failed", "priority"),
        ({"count": 10_000, "options": {"target": {"pairs": [{}, {}]}}}, "failed", "10,000"),
    ],
)
async def test_a_fire_that_makes_no_job_says_why(yard, triggers, fields, outcome, cause):
    settled = await triggers.fire(**fields)

    assert (settled["outcome"], settled["jobs"]) == (outcome, 0)
    assert cause in settled["reason"]
    assert await yard.all("/jobs") == []


async def test_a_job_knows_its_trigger_and_carries_the_fires_trace(yard, triggers, robot):
    trace = f"00-{'ab' * 16}-{'cd' * 8}-01"
    async with yard.events("JobCreated", "JobStarted", "JobFinished") as heard:
        await triggers.send(triggers.draft(queue="invoices"), traceparent=trace)
        [job] = (await robot.poll(wait=30))["start"]
        await robot.finish(job["id"])
        events = [await heard() for _ in range(3)]

    assert (job["trigger"], job["queue"], job["traceparent"]) == ("nightly", "invoices", trace)
    assert job["scheduled_at"] == "2030-01-02T11:20:00Z"
    assert {(e["traceparent"], e["data"]["trigger_id"]) for e in events} == {
        (trace, triggers.trigger_id)
    }
    story = [line["event"] for line in yard.deployment.lines(trace_id="ab" * 16, job_id=job["id"])]
    assert story == ["job.created", "job.started", "job.finished"]
    assert ids(await yard.all("/jobs", trigger="NIGHTLY")) == [job["id"]]


async def test_the_end_of_working_time_stops_the_triggers_earlier_jobs(yard, triggers, robot):
    await triggers.fire(2)
    await robot.take()
    [direct] = await start(yard)
    ended = {"trigger_id": triggers.trigger_id, "at": datetime.now(UTC).isoformat()}
    await triggers.fire(1, "no_limit")
    running, pending, later = await yard.all("/jobs", trigger="nightly")

    await triggers.send(ended, kind="WorkingTimeEnded")

    assert (await robot.poll(wait=30))["stop"] == [running["id"]]
    states = [await state_of(yard, job) for job in (pending, later, direct)]
    assert states == ["stopped", "pending", "pending"]
