"""The real allocator against a plain model, and what its search costs."""

import json
import random
from dataclasses import dataclass

import pytest

from tests.jobs.support import Robot, define_machine, define_process, start
from tests.support.api import unique
from workyard.job_allocator.allocation import HEADS_OF_LANES
from workyard.job_allocator.service import BLUEPRINT

RUNTIMES = ("unattended", "testing")


@dataclass
class Model:
    machines: dict
    accounts: dict
    pending: dict
    running: dict

    def accounts_for(self, robot, job):
        """The accounts as which the robot could start the job now. None is no account."""
        machine = self.machines[robot.machine]
        here = [each for each in self.running.values() if each["host"] == robot.host]
        used = sum((j["machine"], j["process"]) == (robot.machine, job["process"]) for j in here)
        if (
            job["folder"] not in machine["folders"]
            or job["target"]["machine"] not in (None, robot.machine)
            or used >= machine["slots"][job["process"]]
        ):
            return []
        if not machine["accounts"]:
            return [] if job["target"]["account"] else [None]
        return [
            account
            for account in machine["accounts"]
            if job["folder"] in self.accounts[account]
            and job["target"]["account"] in (None, account)
            and robot.account in (None, account)
            and account not in (each["account"] for each in here)
        ]

    def next_for(self, robot):
        able = [job for job in self.pending.values() if self.accounts_for(robot, job)]
        return min(able, key=lambda job: (-job["priority"], job["id"]), default=None)


async def build(yard, rng):
    folders = [yard, await yard.new_folder()]
    for api in folders:
        for runtime in RUNTIMES:
            await define_process(api, runtime, runtime=runtime)

    def some_folders():
        return [api.folder for api in rng.sample(folders, rng.choice((1, 2, 2)))]

    accounts = {unique("account"): some_folders() for _ in range(4)}
    for name, allowed in accounts.items():
        await yard.put(f"/accounts/{name}", folders=allowed)
    machines, robots = {}, []
    for size in (0, 2, 3):
        spec = {
            "slots": {"unattended": rng.randint(1, 3), "testing": rng.randint(0, 2)},
            "accounts": rng.sample(list(accounts), size),
            "folders": some_folders(),
        }
        machines[name := await define_machine(yard, **spec)] = spec
        robots += [
            Robot(yard, name, f"{yard.folder}-{rng.randrange(2)}", account)
            for account in (None, *spec["accounts"][:1])
        ]
    return folders, robots, Model(machines, accounts, {}, {})


@pytest.mark.parametrize("seed", range(4))
async def test_no_slot_idles_order_holds_and_no_robot_runs_two_jobs(yard, seed):
    rng = random.Random(seed)
    folders, robots, model = await build(yard, rng)
    started = 0
    for _ in range(90):
        body = {
            "count": rng.randint(1, 2),
            "priority": rng.choice((10, 45, 90)),
            "target": {
                "machine": rng.choice([None] * 4 + list(model.machines)),
                "account": rng.choice([None] * 5 + list(model.accounts)),
            },
        }
        path = f"/processes/{rng.choice(RUNTIMES)}/jobs"
        reply = await rng.choice(folders).call("POST", path, body)
        assert reply.status in (201, 422)
        model.pending |= {job["id"]: job for job in reply.json.get("items", [])}

        robot = rng.choice(robots)
        for job_id in [job_id for job_id in robot.held if rng.random() < 0.6]:
            await robot.finish(job_id)
            del model.running[job_id]
        for job_id in await robot.take():
            job = await yard.get(f"/jobs/{job_id}")
            assert job_id == model.next_for(robot)["id"]
            assert job["account"] in model.accounts_for(robot, model.pending.pop(job_id))
            model.running[job_id] = job
            started += 1
        assert model.next_for(robot) is None
    assert started > 30


async def test_finding_work_reads_none_of_the_jobs_that_the_runner_cannot_take(yard, book):
    await start(yard, count=3000, target={"machine": await define_machine(yard)}, priority=100)
    [job] = await start(yard)

    async with yard.deployment.sql("job-allocator") as db:
        for name, value in BLUEPRINT.session.items():
            await db.execute(f"SET {name} = {value}")
        folder_id = await db.fetchval("SELECT folder_id FROM job WHERE id = $1", job["id"])
        lanes = (["unattended"], [0], [0], [1])
        [report] = json.loads(
            await db.fetchval(
                f"EXPLAIN (ANALYZE, FORMAT JSON) {HEADS_OF_LANES}",
                *(yard.tenant_id, *lanes, [folder_id]),
            )
        )

    def rows_read(node):
        own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        return [own * node["Actual Loops"], *(*rows_read(n) for n in node.get("Plans", []))]

    assert report["Plan"]["Actual Rows"] == 1
    assert max(rows_read(report["Plan"])) < 500
