"""Several replicas, crashes, and events that come twice and out of order."""

import asyncio
import copy
import random
import sys
from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import pairwise

import aio_pika
import pytest

from tests.jobs.support import run_runner
from tests.support.waiting import until
from tests.triggers.support import Trigger, add, alerts, at, now, prepare
from workyard.kit import topology


async def test_replicas_killed_at_random_start_exactly_one_job_per_instant(deployment):
    await deployment.serve("gateway", "job-allocator")
    replicas = [await deployment.serve("trigger-scheduler") for _ in range(3)]
    admin = await deployment.tenant("default")
    await admin.put("/processes/book", command=["true"])
    triggers = [await Trigger.timed(admin, f"tick-{n}") for n in range(5)]

    chance = random.Random(6)
    for _ in range(10):
        victims = chance.sample(replicas, chance.choice([1, 2]))
        # Ticks fall on whole seconds, so this is when a replica is in the middle of one.
        await asyncio.sleep(1 - now().microsecond / 1e6 + chance.uniform(0, 0.015))
        await asyncio.gather(*(victim.kill() for victim in victims))
        await asyncio.gather(*(victim.start() for victim in victims))

    for trigger in triggers:
        await trigger.do("disable")
        fires = await trigger.answered()
        ticks = sorted(at(job["scheduled_at"]) for job in await trigger.jobs())
        assert len(ticks) == len(fires) >= 10
        assert {later - earlier for earlier, later in pairwise(ticks)} == {timedelta(seconds=1)}


@asynccontextmanager
async def echoing(api, chance):
    """Publish every event between the services again, later and in another order."""
    async with api.channel() as channel:
        queue = await channel.declare_queue(exclusive=True)
        await queue.bind(topology.PRIVATE_EXCHANGE, "#")
        exchange, heard = await channel.get_exchange(topology.PRIVATE_EXCHANGE), []

        async def hear(message):
            if message.message_id != "echo":
                heard.append(message)

        async def echo():
            for message in chance.sample(heard[-40:], min(len(heard), 6)):
                repeat = aio_pika.Message(message.body, message_id="echo")
                await exchange.publish(repeat, message.routing_key)

        await queue.consume(hear, no_ack=True)
        yield echo


MOST_AT_ONCE = """
    SELECT max((SELECT count(*) FROM job AS other WHERE other.created_at <= job.created_at
                AND (other.ended_at IS NULL OR other.ended_at > job.created_at)))
    FROM job
"""


async def test_repeated_and_reordered_events_start_neither_too_many_jobs_nor_too_few(deployment):
    await deployment.serve("gateway", "item-state", "job-allocator")
    for _ in range(2):
        await deployment.serve("queue-monitor")
    admin = await deployment.tenant("default")
    robot, chance = await prepare(admin), random.Random(6)
    trigger = await Trigger.on_queue(admin, min_items=2, max_jobs=3, items_per_job=2)

    async def work_one_item(job):
        worker = copy.replace(admin, key=job["key"])
        for item in (await worker.post("/queues/invoices/claim"))["items"]:
            await worker.post(f"/items/{item['id']}/result", status="successful")
        await robot.finish(job["id"])

    async def served():
        explained = await trigger.explain()
        return explained["active"] > 0 or explained["ready"] < 2

    async with echoing(admin, chance) as echo:
        for _ in range(120):
            jobs = (await robot.poll())["start"]
            arrivals = [add(admin, chance.randint(1, 4))] if chance.random() < 0.6 else []
            await asyncio.gather(echo(), *arrivals, *map(work_one_item, jobs))
            await until(served)

    async with deployment.sql("job-allocator") as db:
        assert await db.fetchval(MOST_AT_ONCE) == 3
    fires = await trigger.answered()
    assert sum(fire["jobs"] for fire in fires) >= 50
    assert await admin.all("/alerts") == []


CRASH = """
import os
from workyard.client import Client
Client().queue("invoices").work(lambda item: os._exit(1))
"""
DEAD_DOWNSTREAM = """
from workyard.client import Client
def book(item):
    raise ConnectionError("the ledger does not answer")
Client().queue("invoices").work(book)
"""


@pytest.mark.parametrize(
    ("program", "items_per_job"),
    [(CRASH, 1), (DEAD_DOWNSTREAM, 10)],
    ids=["crash", "dead downstream"],
)
async def test_a_broken_worker_does_not_burn_through_the_queue(yard, program, items_per_job):
    robot = await prepare(yard)
    await yard.put("/processes/book", command=[sys.executable, "-c", program])
    runner = await run_runner(yard, robot.machine)
    await add(yard, 500)
    trigger = await Trigger.on_queue(yard)

    fires = await trigger.fires("launched", at_least=6)
    await trigger.do("disable")
    await runner.stop()
    assert at(fires[5]["created_at"]) - at(fires[4]["created_at"]) >= timedelta(seconds=1.6)
    stats = await yard.get("/queues/invoices/stats")
    assert 5 <= stats["failed"] + stats["retried"] + stats["abandoned"] <= 6 * items_per_job
    assert len(await alerts(yard, "trigger_backing_off", at_least=1)) == 1
