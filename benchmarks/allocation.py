"""How long job-allocator takes to give out a job, and to turn fires into jobs.

Run it with `python -m benchmarks.allocation`. It starts its own PostgreSQL and RabbitMQ.
"""

import asyncio
import statistics
import tempfile
import time
from itertools import batched
from pathlib import Path

from tests.jobs.support import (
    Robot,
    Triggers,
    define_accounts,
    define_machine,
    define_process,
    new_id,
    start,
)
from tests.support.deployment import Deployment
from workyard.servers import Postgres, RabbitMQ, running

HOSTS = 200
ROUNDS = 5
UNRUNNABLE_PER_KIND = 24_750
FIRES = 10_000


async def time_polls(api, robots):
    """The median seconds of a poll that is given a job, with one poll at a time."""
    seconds = []
    for _ in range(ROUNDS):
        await start(api, count=len(robots))
        for robot in robots:
            began = time.perf_counter()
            [job_id] = await robot.take()
            seconds.append(time.perf_counter() - began)
            await robot.finish(job_id)
    return statistics.median(seconds)


async def time_wake_ups(api, robots):
    """The median seconds from asking for a job until one of the waiting hosts has it."""
    given = asyncio.Queue()

    async def wait_for_jobs(robot):
        while True:
            for job_id in await robot.take(wait=60):
                arrived = time.perf_counter()
                await robot.finish(job_id)
                given.put_nowait(arrived)

    seconds = []
    async with asyncio.TaskGroup() as hosts:
        for robot in robots:
            hosts.create_task(wait_for_jobs(robot))
        for _ in robots:
            began = time.perf_counter()
            await start(api)
            seconds.append(await given.get() - began)
        hosts.cancel()
    return statistics.median(seconds)


async def time_draining(api, robots):
    """The seconds per job when all hosts take and finish jobs at once."""

    async def work(robot):
        while taken := await robot.take():
            await robot.finish(*taken)

    jobs = await start(api, count=len(robots) * ROUNDS * 2)
    began = time.perf_counter()
    await asyncio.gather(*map(work, robots))
    return (time.perf_counter() - began) / len(jobs)


async def add_unrunnable_jobs(api):
    """Of a higher priority, and each kind out of the hosts' reach for another reason."""
    [account] = await define_accounts(api, 1)
    offline = await define_machine(api, accounts=[account])
    elsewhere = await api.new_folder()
    await define_process(elsewhere)
    await define_process(api, "rare", runtime="testing")
    for owner, process, target in (
        (api, "book", {"machine": offline}),
        (api, "book", {"account": account}),
        (api, "rare", {}),
        (elsewhere, "book", {}),
    ):
        for _ in range(3):
            await start(owner, process, count=UNRUNNABLE_PER_KIND // 3, priority=90, target=target)


async def time_fires(api):
    """The seconds from publishing the fires until all their jobs are stored."""
    await define_process(api, "fired", runtime="testing")
    async with Triggers.deaf(api) as triggers, api.deployment.sql("job-allocator") as db:
        fires = [
            triggers.draft(process="fired", trigger_id=new_id(), options={"arguments": {"n": n}})
            for n in range(FIRES)
        ]
        last = "SELECT true FROM launch WHERE fire_id = $1"
        began = time.perf_counter()
        for some in batched(fires, 1000, strict=False):
            await triggers.send(*some)
        while not await db.fetchval(last, fires[-1]["fire_id"]):
            await asyncio.sleep(0.01)
        seconds = time.perf_counter() - began
    assert len(await api.all("/jobs", process="fired")) == FIRES
    return seconds


async def wait_until_events_are_out(deployment):
    """Or the cost of announcing new jobs would be counted as that of giving out others."""
    async with deployment.sql("job-allocator") as db:
        while await db.fetchval("SELECT true FROM outbox LIMIT 1"):
            await asyncio.sleep(0.1)
    api = await deployment.tenant("default")
    async with api.channel() as channel:
        outgoing = await channel.get_queue("workyard.outgoing.default")
        while (await outgoing.declare()).message_count:
            await asyncio.sleep(0.1)
    await asyncio.sleep(5)


async def measure(deployment):
    periods = {"sleep_cap": 5, "directory_interval": 2, "cleanup_interval": 60, "pool_size": 10}
    await deployment.serve("gateway", **periods)
    allocator = await deployment.serve("job-allocator", **periods)
    api = await deployment.tenant("default")
    await define_process(api)
    machine = await define_machine(api)
    robots = [Robot(api.at(allocator), machine) for _ in range(HOSTS)]
    for robot in robots:
        await robot.poll()

    timings = {
        "a poll that gets a job": time_polls,
        "from a start to a waiting host": time_wake_ups,
        "per job, all hosts at work": time_draining,
    }
    alone = [await timing(api, robots) for timing in timings.values()]
    await add_unrunnable_jobs(api)
    await wait_until_events_are_out(deployment)
    crowded = [await timing(api, robots) for timing in timings.values()]

    print(f"{HOSTS} hosts, without and with {4 * UNRUNNABLE_PER_KIND:,} jobs that none can run")
    for name, before, after in zip(timings, alone, crowded, strict=True):
        print(f"  {name:32}{before * 1e3:7.2f} ms{after * 1e3:7.2f} ms{after / before:7.2f}x")
    await wait_until_events_are_out(deployment)
    print(f"{FIRES:,} fires with distinct arguments became jobs in {await time_fires(api):.2f} s")
    deployment.check_logs()


async def main():
    with tempfile.TemporaryDirectory(prefix="workyard-benchmark-") as name:
        folder = Path(name)
        servers = Postgres(folder / "postgres"), RabbitMQ(folder / "rabbitmq")
        with running(*servers):
            async with Deployment(*servers, folder) as deployment:
                await measure(deployment)


if __name__ == "__main__":
    asyncio.run(main())
