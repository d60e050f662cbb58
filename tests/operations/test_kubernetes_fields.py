"""What Kubernetes adds to processes and jobs, seen without a cluster."""

import copy

import pytest

from tests.jobs.support import Robot, define_machine, define_process, ended, run_runner, start


async def test_only_a_jobs_own_key_sets_its_output_and_only_until_it_ends(yard):
    await define_process(yard)
    await start(yard, count=2)
    robot = Robot(yard, await define_machine(yard, 2))
    job, other = (await robot.poll())["start"]
    own, path = copy.replace(yard, key=job["key"]), f"/jobs/{job['id']}/output"

    await own.put(path, output={"total": 3})
    for stranger in (copy.replace(yard, key=other["key"]), await yard.with_key("worker")):
        assert (await stranger.refused("PUT", path, {"output": 0}))["code"] == "job_forbidden"
    await robot.finish(job["id"])
    assert (await own.refused("PUT", path, {"output": 0}))["code"] == "job_ended"
    assert (await ended(yard, job))["output"] == {"total": 3}


@pytest.mark.parametrize(
    "fields",
    [
        {"image": "two words"},
        {"resources": {"limits": {"memory": "1 GB"}}},
        {"resources": {"memory": "1Gi"}},
        {"env": {"A": {"secret": "Not a name", "key": "a"}}},
    ],
)
async def test_bad_kubernetes_fields_are_refused(yard, fields):
    problem = await yard.refused("PUT", "/processes/book", {"command": ["true"]} | fields)
    assert next(iter(fields)) in problem["detail"]


async def test_a_local_runner_faults_a_job_that_needs_kubernetes(yard):
    runner = await run_runner(yard, await define_machine(yard))
    for fields in ({"image": "robots:7"}, {"env": {"A": {"secret": "erp", "key": "password"}}}):
        await define_process(yard, **fields)
        [job] = await start(yard)
        assert "a Kubernetes runner" in (await ended(yard, job))["reason"]
    await runner.kill()
