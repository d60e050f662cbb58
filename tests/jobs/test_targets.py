"""Where a job may run, and in which order."""

import pytest

from tests.jobs.support import Robot, define_accounts, define_machine, define_process, ids, start
from workyard.job_allocator.fleet import ANY, Account
from workyard.job_allocator.matching import Candidate, Room, match


@pytest.mark.parametrize(
    ("names", "able"),
    [
        ("", {"am", "an", "bm", "bn"}),
        ("a", {"am", "an"}),
        ("m", {"am", "bm"}),
        ("am", {"am"}),
    ],
)
async def test_a_target_decides_which_robots_take_a_job(yard, book, names, able):
    accounts = dict(zip("ab", await define_accounts(yard, 2), strict=True))
    machines = {m: await define_machine(yard, accounts=list(accounts.values())) for m in "mn"}
    target = {"account": accounts.get(names[:1]), "machine": machines.get(names[-1:])}
    await start(yard, count=4, target=target)

    took = {
        a + m
        for a in accounts
        for m in machines
        if await Robot(yard, machines[m], account=accounts[a]).take()
    }

    assert took == able


async def test_pairs_get_count_jobs_each(yard, book):
    a, b = await define_accounts(yard, 2)
    machine = await define_machine(yard, accounts=[a, b])
    pairs = [{"account": a.upper(), "machine": machine}, {"account": b, "machine": machine}]

    jobs = await start(yard, count=2, target={"pairs": pairs})

    assert [(job["account"], job["machine"]) for job in jobs] == [
        (account, machine) for account in (a, a, b, b)
    ]


async def test_a_target_that_cannot_run_the_job_fails_the_whole_start(yard, book):
    valid, unlisted = await define_accounts(yard, 2)
    [foreign] = await define_accounts(await yard.new_folder(), 1)
    machine = await define_machine(yard, accounts=[valid, foreign])
    refusals = [
        ({"machine": "nowhere"}, "unknown_machine"),
        ({"machine": await define_machine(await yard.new_folder())}, "unknown_machine"),
        ({"machine": await define_machine(yard, {"testing": 1})}, "machine_without_slots"),
        ({"machine": await define_machine(yard, 0)}, "machine_without_slots"),
        ({"machine": await define_machine(yard, accounts=[foreign])}, "invalid_pair"),
        ({"account": foreign}, "unknown_account"),
        ({"account": unlisted}, "invalid_pair"),
        ({"account": valid, "machine": await define_machine(yard)}, "invalid_pair"),
        (
            {"pairs": [{"account": a, "machine": machine} for a in (valid, unlisted)]},
            "invalid_pair",
        ),
    ]

    for target, code in refusals:
        problem = await yard.refused("POST", "/processes/book/jobs", {"target": target})
        assert (problem["status"], problem["code"]) == (422, code), target
    assert await yard.all("/jobs") == []


async def test_seven_jobs_on_four_robots_start_as_robots_free_up(yard, book):
    machine = await define_machine(yard)
    robots = [Robot(yard, machine) for _ in range(4)]
    jobs = ids(await start(yard, count=7))

    assert [*await robot.take() for robot in robots * 2] == jobs[:4]

    for robot, running, following in zip(robots, jobs[:3], jobs[4:], strict=False):
        await robot.finish(running)
        assert await robot.take() == [following]


async def test_jobs_start_by_priority_then_age_past_those_that_nobody_can_run(yard, book):
    await define_process(yard, "rare", runtime="testing", priority=100)
    await start(yard, "rare", count=50)
    low, usual, high, later = [*await start(yard, priority=p) for p in (44, None, 46, None)]

    taken = await Robot(yard, await define_machine(yard, 4)).take()

    assert taken == ids([high, usual, later, low])
    assert usual["priority"] == 45


async def test_runners_on_one_host_share_its_slots_and_accounts(yard, book):
    a, b, c = await define_accounts(yard, 3, os_user="robot")
    machine = await define_machine(yard, 2, accounts=[a, b, c])
    await start(yard, count=5)
    first = Robot(yard, machine, account=a)

    [job] = (await first.poll())["start"]

    assert job["os_user"] == "robot"
    assert await Robot(yard, await define_machine(yard, accounts=[a]), first.host).take() == []
    assert len(await Robot(yard, machine, first.host).take()) == 1
    assert await Robot(yard, machine, first.host, account=c).take() == []
    hosts = await yard.all(f"/machines/{machine}/hosts")
    assert [(host["account"], host["running"]) for host in hosts] == [(a, 1), (None, 1), (c, 0)]


async def test_a_runner_is_refused_an_account_that_its_machine_lacks(yard, robot):
    [account] = await define_accounts(yard, 1)

    assert (await Robot(yard, robot.machine, account=account).refusal())["code"] == "invalid_pair"
    assert (await Robot(yard, "nowhere").refusal())["code"] == "machine_not_found"


@pytest.mark.parametrize("later", [{"account_id": 1}, {"folder_id": 8}])
def test_a_job_leaves_free_the_account_that_a_later_job_needs(later):
    wanted, spare = Account(1, "a", "a", None), Account(2, "b", "b", frozenset({7}))
    room = Room(1, frozendict(unattended=2), (wanted, spare), None)
    first = Candidate(1, 45, "unattended", folder_id=7, account_id=ANY, size=2)

    matches = match(room, [first, first._replace(id=2, **later)])

    assert [each.account for each in matches] == [spare, wanted]


async def test_a_pending_job_says_what_it_waits_for(yard):
    await define_process(yard, runtime="scanner")
    [job] = await start(yard)

    async def reason():
        return (await yard.get(f"/jobs/{job['id']}"))["reason"]

    assert "for a machine that can run scanner jobs" in await reason()
    robot = Robot(yard, await define_machine(yard, {"scanner": 1}))
    assert "for a runner to connect" in await reason()
    await start(yard, priority=90)
    await robot.take()
    assert "for a free scanner slot" in await reason()
