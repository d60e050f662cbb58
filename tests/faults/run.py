"""One fault run: steady load, rounds of faults, time to heal, and the check."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import datetime
from random import Random
from typing import NamedTuple

from tests.faults import checker, reading
from tests.faults.cluster import BULK, TRIGGERED, Cluster
from tests.faults.injector import Injector
from tests.faults.ledger import Ledger, Stored
from tests.faults.load import Broker, Load
from tests.faults.schedule import TARGETS
from tests.support.waiting import until
from workyard.client import AsyncClient

# The subscriber hears the last four, so they also show that events flow.
_SIGNS_OF_WORK = (
    f"batch to {BULK}",
    f"single to {BULK}",
    f"publish to {BULK}",
    f"ItemFinished of {BULK}",
    f"ItemFinished of {TRIGGERED}",
    "JobFinished of nap",
    "JobStarted of work",
)
_MISFIRE_GRACE = 10


class Report(NamedTuple):
    ledger: Ledger
    stored: Stored
    violations: dict


async def run(deployment, rounds, *, seed, items, broken=None, say=lambda _line: None):
    ledger = Ledger(planned_faults=set() if broken else set(TARGETS))
    async with AsyncExitStack() as stack:
        cluster = Cluster(deployment, stack)
        await cluster.start(broken)
        load = Load(deployment, ledger, Random(seed))
        async with Broker(deployment.amqp_url) as broker:
            await broker.persist(load.subscribe)
        await cluster.start_triggers()
        first_tick = (await cluster.admin.get("/time-triggers/clock"))["next_fire_at"]
        injector = Injector(cluster, load, ledger, Random(seed))
        client = AsyncClient(deployment.url, cluster.admin.key)
        await stack.enter_async_context(client)

        async def heal(after, stalled):
            began, left = time.monotonic(), await stalled()
            while left and time.monotonic() - began <= checker.HEALING_SECONDS:
                await asyncio.sleep(0.2)
                left = await stalled()
            ledger.healing.append((after, time.monotonic() - began, left))
            say(f"{after}: {ledger.healing[-1][1]:.1f} s to heal {left or ''}")
            await _revive(cluster, ledger)

        async def see_work_go_on(after):
            before = load.progress.copy()

            async def stalled():
                return [sign for sign in _SIGNS_OF_WORK if load.progress[sign] == before[sign]]

            await heal(after, stalled)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(load.hear())
            tasks.create_task(load.overhear())
            producing = tasks.create_task(load.produce(cluster.admin.key))
            await until(lambda: load.progress[f"ItemFinished of {BULK}"], 120)
            for number, faults in enumerate(rounds, 1):
                load.quota = items * number / len(rounds)
                await asyncio.gather(*map(injector.inject, faults))
                await _revive(cluster, ledger)
                await cluster.ready()
                await see_work_go_on(", ".join(map(str, faults)))
            await until(lambda: len(ledger.acknowledged) >= items, 600)
            load.is_over = True
            await producing
            # The ticks that were due a while ago must be accounted for by now.
            last_tick = int(time.time()) - _MISFIRE_GRACE
            await client.link.call("POST", "/time-triggers/clock/disable")

            async with deployment.sql("item-state") as db:
                await heal("the last fault", lambda: _unsettled(db, ledger, broken))
                first_tick = int(datetime.fromisoformat(first_tick).timestamp())
                stored = await reading.read_stored(db, client, first_tick, last_tick)
            tasks.cancel()
        reading.read_workers(cluster.ledgers, ledger)
        ledger.crashes += [
            f"{name} logged an unexpected exception in {line['event']}"
            for name, member in cluster.members.items()
            for line in member.lines()
            if "traceback" in line and line["event"] != "message.failed"  # See its dead letter.
        ]
    return Report(ledger, stored, checker.check(ledger, stored))


async def _revive(cluster, ledger):
    for name, member in cluster.members.items():
        if member.has_ended_by_itself():
            ledger.crashes.append(f"{name} ended by itself with {member.child.returncode}")
            await member.start()


async def _unsettled(db, ledger, broken):
    """What is still on its way: in the tables, to them, or from them to the subscriber."""
    if left := await reading.unfinished(db):
        return left
    added, last_added, jobs = await db.fetchrow(
        "SELECT count(*) FILTER (WHERE retry_of IS NULL), max(id), "
        "(SELECT array_agg(id) FROM job_allocator.job) FROM item"
    )
    finished = await db.fetchval("SELECT count(*) FROM outcome WHERE ended_as IS NOT NULL")
    if broken:  # Its one process keeps the order, so what is missing before the last is lost.
        newest = "SELECT true FROM item WHERE payload::json->>'serial' = $1"
        has_arrived = await db.fetchval(newest, str(max(ledger.sent)))
        return [] if has_arrived and last_added in ledger.heard["ItemFinished"] else ["the last"]
    return [
        name
        for name, is_behind in {
            "intake": added < len(ledger.acknowledged),
            "item events": len(ledger.heard["ItemFinished"]) < finished,
            "job events": not ledger.heard["JobFinished"].issuperset(jobs),
        }.items()
        if is_behind
    ]
