import asyncio
import sys
from collections import Counter
from pathlib import Path

import asyncpg
import pytest

from tests.items.queue_api import QueueApi
from tests.support.deployment import clean_environment
from tests.support.waiting import until
from workyard.cli.manifests import apply_file
from workyard.client import Client

EXAMPLES = Path(__file__).parents[2] / "examples"


async def test_no_service_can_read_the_tables_of_another(spread):
    tables = {"item-state": "item_state.item", "job-allocator": "job_allocator.job"}
    tables |= {"gateway": "tenancy.key", "queue-monitor": "queue_monitor.outbox"}
    tables |= {"trigger-scheduler": "trigger_scheduler.outbox"}
    for service, url in spread.urls.items():
        async with spread.deployment.sql(url=url) as db:
            for owner, table in tables.items():
                if owner == service:
                    await db.execute(f"SELECT FROM {table}")
                else:
                    with pytest.raises(asyncpg.InsufficientPrivilegeError):
                        await db.execute(f"SELECT FROM {table}")


async def test_the_example_runs_from_trigger_to_finished_items(spread):
    deployment, admin = spread.deployment, spread.admin
    await admin.put("/machines/local", slots={"unattended": 4}, folders=["default"])
    key = (await admin.with_key("runner")).key
    runner = deployment.run(
        ["runner", "--machine", "local"], clean_environment(url=deployment.url, key=key)
    )
    await runner.start()
    with Client(deployment.url, admin.key) as client:
        await asyncio.to_thread(apply_file, client, EXAMPLES / "workyard.yaml")
    producer = await asyncio.create_subprocess_exec(
        sys.executable,
        EXAMPLES / "producer.py",
        env=clean_environment(amqp_url=deployment.amqp_url),
    )
    assert await producer.wait() == 0

    await admin.wait_for("/queues/invoices/stats", successful=14, failed=1, retried=1)
    await admin.post("/time-triggers/check-the-inbox/disable")

    async def all_jobs_succeeded():
        return all(job["state"] == "successful" for job in await admin.all("/jobs"))

    await until(all_jobs_succeeded)
    jobs = {job["id"]: job["trigger"] for job in await admin.all("/jobs")}
    items = await admin.all("/queues/invoices/items")
    assert {jobs[item["job_id"]] for item in items} == {"on-invoices"}
    assert await runner.stop() == 0


async def test_items_published_while_item_state_is_down_are_stored_once(spread, yard):
    await yard.put("/queues/q")
    await spread.processes["item-state"].kill()
    await yard.publish("q", *({"payload": n} for n in range(300)))
    assert (await yard.call("GET", "/queues/q")).json["code"] == "service_unavailable"
    await spread.processes["item-state"].start()
    await yard.publish("q", {"payload": "last"})
    await yard.wait_for("/queues/q/stats", new=301)
    assert [item["payload"] for item in await yard.all("/queues/q/items")] == [*range(300), "last"]


async def test_a_crash_in_the_middle_of_intake_doubles_nothing(spread, yard):
    """What was stored but not acknowledged comes again, and is kept aside for a person to judge."""
    await yard.put("/queues/q")
    item_state = spread.processes["item-state"]
    await item_state.kill()
    await yard.publish("q", *({"payload": n} for n in range(3000)), {"payload": "last"})
    await item_state.start(wait=False)
    await until(lambda: item_state.lines("item.added", folder=yard.folder))
    await item_state.kill()
    await item_state.start()
    await yard.wait_for("/queues/q/stats", new=3001)
    payloads = Counter(item["payload"] for item in await yard.all("/queues/q/items"))
    assert (len(payloads), max(payloads.values())) == (3001, 1)
    assert {letter["code"] for letter in await yard.all("/dead-letters")} <= {"possible_duplicate"}


async def test_a_fire_made_while_job_allocator_is_down_makes_its_jobs_once(spread, yard):
    await yard.put("/processes/p", command=["true"], runtime="none-connected")
    await yard.put("/machines/idle", slots={"none-connected": 1})
    await yard.put("/time-triggers/t", process="p", cron="@yearly", count=3, strategy="no_limit")
    await spread.processes["job-allocator"].kill()
    await yard.post("/time-triggers/t/run")
    await spread.processes["job-allocator"].start()
    await yard.wait_for_list("/jobs", 3)
    await yard.post("/time-triggers/t/run")

    async def settled():
        return [fire["jobs"] for fire in await yard.all("/time-triggers/t/fires")] == [3, 3]

    await until(settled)
    assert len(await yard.all("/jobs")) == 6


async def test_a_claim_takes_nothing_for_a_caller_that_has_gone(yard):
    await yard.put("/queues/q")
    queue = QueueApi(yard, "q")
    started = await queue.add(start=True)
    gone = asyncio.create_task(
        queue.claim(wait=60, results=[{"id": started["id"], "status": "successful"}])
    )
    await yard.wait_for("/queues/q/stats", successful=1)  # so the call is open by now
    gone.cancel()
    await asyncio.wait([gone])
    await queue.stats()
    item = await queue.add()
    assert [each["id"] for each in await queue.claim()] == [item["id"]]
