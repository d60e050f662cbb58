"""Silence from a runner counts only while Workyard could have heard it."""

import asyncio
import signal
import time

import psutil

from tests.jobs.support import (
    define_machine,
    define_process,
    ended,
    printed,
    run_runner,
    start,
    state_of,
)
from tests.support.api import Api
from tests.support.waiting import until

OUTAGE_SECONDS = 5  # Several times `lost_after`, and longer than it takes to lose a runner.


async def test_jobs_outlast_outages_and_their_results_arrive_afterwards(deployment, tmp_path):
    gateway, allocator = await asyncio.gather(
        deployment.serve("gateway"), deployment.serve("job-allocator")
    )
    api = await deployment.tenant("default")
    runner = await run_runner(api, await define_machine(api, 2, lost_after=1))
    postgres = deployment.postgres
    outages = {
        "allocator": (allocator.kill, allocator.start),
        "gateway": (gateway.kill, gateway.start),
        "postgres": (
            lambda: asyncio.to_thread(postgres.stop),
            lambda: asyncio.to_thread(postgres.start),
        ),
    }

    async def job_until(file):
        script = f"echo started; until [ -e {tmp_path / file} ]; do sleep .05; done; echo done"
        await define_process(api, script=script)
        [job] = await start(api)
        await printed(api, job)
        return job

    throughout = await job_until("end")
    for name, (begin, end) in outages.items():
        job = await job_until(name)
        await begin()
        try:
            (tmp_path / name).touch()
            await asyncio.sleep(OUTAGE_SECONDS)  # The outage itself, not a wait for something.
        finally:
            await end()
        await asyncio.gather(gateway.ready(), allocator.ready())

        assert (await ended(api, job))["state"] == "successful", name
        assert await printed(api, job) == "started\ndone\n"

    (tmp_path / "end").touch()
    assert (await ended(api, throughout))["state"] == "successful"
    assert not allocator.lines("host.lost")
    assert len(runner.lines("program.started")) == 4


async def test_a_dead_or_frozen_runners_jobs_fault_and_their_items_are_abandoned(yard):
    await yard.put("/queues/invoices")
    await define_process(yard, script="sleep 60 & echo $WORKYARD_KEY $$ $!; wait")
    runners, jobs, items, pids = [], [], [], []
    for _ in range(2):
        machine = await define_machine(yard, lost_after=3)
        runners.append(await run_runner(yard, machine))
        jobs += await start(yard, target={"machine": machine})
        key, *own = (await printed(yard, jobs[-1])).split()
        worker = Api(yard.deployment, key, yard.tenant, yard.folder)
        items.append(await worker.post("/queues/invoices/items", start=True))
        pids += map(int, own)
    dead, frozen = runners
    silent_since = time.monotonic()

    await dead.kill()
    frozen.child.send_signal(signal.SIGSTOP)

    for job, item in zip(jobs, items, strict=True):
        assert "silent for longer than lost_after" in (await ended(yard, job))["reason"]
        await yard.wait_for(f"/items/{item['id']}", status="abandoned")
    assert time.monotonic() - silent_since > 1
    frozen.child.send_signal(signal.SIGCONT)
    await until(lambda: not any(map(psutil.pid_exists, pids)))
    await define_process(yard)
    [after] = await start(yard)
    assert (await ended(yard, after))["state"] == "successful"
    assert await state_of(yard, jobs[1]) == "faulted"
    assert await frozen.stop() == 0
