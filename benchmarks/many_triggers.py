"""10,000 time triggers that are due at one instant, beside APScheduler; and one queue trigger.

Run it with `python -m benchmarks.many_triggers`. It starts its own PostgreSQL and RabbitMQ.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from itertools import batched
from pathlib import Path

import psutil

from tests.support.deployment import SHORT_PERIODS, Deployment
from tests.support.waiting import until
from tests.triggers.support import Trigger, next_job, now, prepare
from workyard.kit.config import Config
from workyard.servers import Postgres, RabbitMQ, running

DEFAULTS = {
    name: field.default
    for name, field in Config.model_fields.items()
    if name in SHORT_PERIODS and isinstance(field.default, int | float)
}
PEER = Path(__file__).with_name("apscheduler_peer.py")
IDLE_SECONDS = 10
ADDS = 200


async def define_triggers(api, count):
    daily = f"{now() + timedelta(hours=12):%S %M %H} * * ?"
    for numbers in batched(range(count), 8, strict=False):
        await asyncio.gather(
            *(
                Trigger.timed(api, f"tick-{n}", cron=daily, strategy=None, arguments={"number": n})
                for n in numbers
            )
        )


async def time_firing(api, count, round_number):
    """The seconds from the instant until every trigger's job is committed."""
    # New defaults make this round's jobs differ from those that are still pending.
    await api.put("/processes/book", command=["true"], arguments={"round": round_number})
    deployment = api.deployment
    async with deployment.sql("trigger-scheduler") as db, deployment.sql("job-allocator") as jobs:
        before = await jobs.fetchval("SELECT coalesce(max(id), 0) FROM job")
        # As for the peer, the instant is set afterwards, so that storing need not be timed.
        instant = now() + timedelta(seconds=DEFAULTS["sleep_cap"] + 2)
        await db.execute("UPDATE time_trigger SET next_fire_at = $1, due_at = $1", instant)
        await db.execute("ANALYZE time_trigger")
        await asyncio.sleep((instant - now()).total_seconds())
        async with asyncio.timeout(120):
            while await jobs.fetchval("SELECT count(*) FROM job WHERE id > $1", before) < count:
                await asyncio.sleep(0.03)
        seconds = (now() - instant).total_seconds()

        await until(lambda: db.fetchval("SELECT count(*) = count(outcome) FROM fire"))
        made = "SELECT count(*), count(DISTINCT trigger_id) FROM job WHERE id > $1"
        assert tuple(await jobs.fetchrow(made, before)) == (count, count)
    return seconds


async def time_peer(database_url, count):
    command = [sys.executable, PEER, "--database-url", database_url, "--jobs", str(count)]
    output = await asyncio.to_thread(subprocess.check_output, command)
    return json.loads(output.splitlines()[-1])["seconds"]


async def idle_load(process):
    """The percentage of one core that all services use together while nothing is due."""
    meter = psutil.Process(process.child.pid)
    meter.cpu_percent()
    await asyncio.sleep(IDLE_SECONDS)
    return meter.cpu_percent()


async def time_adds(api):
    """The seconds from each add until a subscriber hears of its job."""
    robot, seconds = await prepare(api), []
    await (await Trigger.on_queue(api)).has_seen(0)
    async with api.events("JobCreated") as heard:
        for _ in range(ADDS):
            began = time.perf_counter()
            await api.post("/queues/invoices/items")
            await heard()
            seconds.append(time.perf_counter() - began)
            job = await next_job(robot)
            [item] = (await api.post("/queues/invoices/claim"))["items"]
            await api.post(f"/items/{item['id']}/result", status="successful")
            await robot.finish(job["id"])
            await asyncio.sleep(0.1)
    return seconds


async def measure(deployment, options):
    process = await deployment.serve("all", **DEFAULTS)
    api = await deployment.tenant("default")
    latency = statistics.quantiles(await time_adds(await api.new_folder()), n=100)
    print(f"Add to JobCreated: p50 {latency[49] * 1000:.0f} ms, p99 {latency[98] * 1000:.0f} ms")

    print(f"Idle, no time trigger: {await idle_load(process):.1f}% of a core")
    await define_triggers(api, options.triggers)
    print(f"Idle, {options.triggers:,} time triggers: {await idle_load(process):.1f}% of a core")

    ours, peers = [], []
    for number in range(options.rounds):
        ours.append(await time_firing(api, options.triggers, number))
        peers.append(await time_peer(deployment.postgres.url, options.triggers))
        print(f"Round {number + 1}: Workyard {ours[-1]:.2f} s, APScheduler {peers[-1]:.2f} s")
    own, peer = statistics.median(ours), statistics.median(peers)
    print(
        f"Medians: Workyard {own:.2f} s, APScheduler {peer:.2f} s, {peer / own:.1f} times as fast"
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triggers", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="workyard-benchmark-") as name:
        folder = Path(name)
        postgres, rabbitmq = Postgres(folder / "postgres"), RabbitMQ(folder / "rabbitmq")
        with running(postgres, rabbitmq):
            async with Deployment(postgres, rabbitmq, folder) as deployment:
                await measure(deployment, options)


if __name__ == "__main__":
    asyncio.run(main())
