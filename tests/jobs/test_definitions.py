"""Changing and deleting processes, machines and accounts, and forgetting history."""

import pytest

from tests.jobs.support import (
    Robot,
    Triggers,
    define_accounts,
    define_machine,
    define_process,
    ids,
    start,
    state_of,
)
from tests.support.waiting import until


async def test_definitions_have_their_defaults(yard, book):
    machine = await yard.put(f"/machines/{yard.folder}", folders=[yard.folder])

    assert (book["runtime"], book["priority"], book["arguments"]) == ("unattended", 45, {})
    assert (machine["slots"], machine["lost_after"]) == ({"unattended": 1}, 300)


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        ("/machines/m", {"accounts": ["nobody"]}, "unknown_account"),
        ("/machines/m", {"folders": ["nowhere"]}, "unknown_folder"),
        ("/accounts/a", {"folders": ["nowhere"]}, "unknown_folder"),
        ("/processes/p", {"command": "echo hello"}, "invalid_request"),
    ],
)
async def test_a_definition_that_makes_no_sense_is_refused(yard, path, body, code):
    assert (await yard.refused("PUT", path, body))["code"] == code


@pytest.mark.parametrize("change", ["slots", "accounts", "folders", "runtime"])
async def test_a_change_stops_the_pending_jobs_whose_target_it_breaks(yard, book, change):
    a, b = await define_accounts(yard, 2)
    spec = {"accounts": [a, b], "folders": [yard.folder]}
    machine = await define_machine(yard, **spec)
    [aimed] = await start(yard, target={"machine": machine, "account": a})
    [free] = await start(yard)

    if change == "runtime":
        await define_process(yard, runtime="testing")
    else:
        broken = {"slots": {}, "accounts": [b], "folders": []}
        await yard.put(f"/machines/{machine}", **spec | {change: broken[change]})

    stopped = await yard.get(f"/jobs/{aimed['id']}")
    assert (stopped["state"], await state_of(yard, free)) == ("stopped", "pending")
    assert "can no longer run it" in stopped["reason"]


async def test_an_open_poll_sees_new_slots(yard, book):
    robot = Robot(yard, await define_machine(yard, 0))
    jobs = await start(yard)
    listening = await robot.listen()

    await yard.put(f"/machines/{robot.machine}", folders=[yard.folder])

    assert ids((await listening)["start"]) == ids(jobs)


@pytest.mark.parametrize("kind", ["processes", "machines", "accounts"])
async def test_a_deletion_waits_for_triggers_stops_pending_jobs_and_spares_running_ones(
    yard, book, kind
):
    [account] = await define_accounts(yard, 1)
    robot = Robot(yard, await define_machine(yard, accounts=[account]))
    target = {"machine": robot.machine, "account": account}
    running, pending = await start(yard, count=2, target=target)
    await robot.take()
    path = f"/{kind}/" + {"processes": "book", "machines": robot.machine, "accounts": account}[kind]
    await yard.put("/time-triggers/t", process="book", cron="@yearly", target=target)
    problem = await yard.refused("DELETE", path)
    assert problem["status"] == 409
    assert "time trigger 't'" in problem["detail"]
    await yard.delete("/time-triggers/t")

    await yard.delete(path)

    assert await state_of(yard, pending) == "stopped"
    await yard.post(f"/jobs/{running['id']}/stop")
    assert (await robot.poll())["stop"] == [running["id"]]
    assert await robot.finish(running["id"]) == 204
    await define_process(yard)
    await start(yard)
    assert bool(await robot.take()) == (kind == "processes")


async def test_a_folder_is_in_use_while_anything_here_names_it(yard, robot):
    [account] = await define_accounts(yard, 1)

    detail = (await yard.refused("DELETE", f"/folders/{yard.folder}"))["detail"]

    paths = {"book": "processes", robot.machine: "machines", account: "accounts"}
    for name, kind in paths.items():
        assert repr(name) in detail
        await yard.delete(f"/{kind}/{name}")
    await yard.delete(f"/folders/{yard.folder}")


async def test_history_is_forgotten_but_a_repeated_fire_is_still_known(tenant):
    await define_process(tenant)
    robot = Robot(tenant, await define_machine(tenant))
    await start(tenant)
    [finished] = await robot.take()
    await robot.report(finished, "log", offset=0, text="hello")
    await robot.finish(finished)
    async with Triggers.of(tenant) as triggers, tenant.deployment.sql("job-allocator") as db:
        await triggers.send(fire := triggers.draft(1, "no_limit"))
        await robot.finish(*await robot.take(wait=30))
        [unfinished] = await start(tenant)
        await db.execute("UPDATE host SET lost = true WHERE tenant_id = $1", tenant.tenant_id)

        async def left(*counts):
            count = "SELECT count(*) FROM {} WHERE tenant_id = $1"
            tables = ("job", "launch", "host")
            return counts == (
                *[await db.fetchval(count.format(table), tenant.tenant_id) for table in tables],
            )

        await tenant.patch("/settings", history_retention=0.01)

        await until(lambda: left(1, 2, 0))
        assert not await db.fetch("SELECT FROM job_log WHERE job_id = $1", finished)
        await triggers.send(fire)
        assert await triggers.settled() == await triggers.settled()
        assert ids(await tenant.all("/jobs")) == [unfinished["id"]]
        await db.execute(
            "UPDATE launch SET created_at = now() - interval '25 hours' WHERE tenant_id = $1",
            tenant.tenant_id,
        )
        await until(lambda: left(1, 1, 0))


async def test_a_bad_variable_or_quantity_gets_one_plain_sentence(yard):
    for fields, sentence in [
        ({"env": {"A": 5}}, "env.A: Input should be a valid string."),
        ({"env": {"A": {"secret": "erp"}}}, "env.A.key: Field required."),
        ({"resources": {"limits": {"cpu": "lots"}}}, "text such as 500m or 1Gi."),
    ]:
        detail = (await yard.refused("PUT", "/processes/bad", {"command": ["a"]} | fields))[
            "detail"
        ]
        assert detail.endswith(sentence)
        assert detail.count(": ") == 1
