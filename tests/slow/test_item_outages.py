import asyncio

import pytest

from tests.items.queue_api import QueueApi
from tests.support.waiting import until
from workyard.client import AsyncClient


@pytest.mark.parametrize("down", ["item-state", "gateway", "postgres"])
async def test_nothing_expires_during_an_outage_and_a_worker_waits_it_out(deployment, down):
    processes = {
        name: await deployment.serve(name, outage_grace=5) for name in ("gateway", "item-state")
    }
    admin = await deployment.tenant("default")
    await admin.put("/queues/q")
    await QueueApi(admin, "q").add_many([{}] * 3)
    loop, lease = asyncio.get_running_loop(), 4

    async def cause_an_outage(item):
        if item.id != 1:
            return
        began = loop.time()
        await (
            asyncio.to_thread(deployment.postgres.stop)
            if down == "postgres"
            else processes[down].kill()
        )
        try:
            await until(lambda: loop.time() > began + lease + 1)
        finally:
            await (
                asyncio.to_thread(deployment.postgres.start)
                if down == "postgres"
                else processes[down].start()
            )

    async with AsyncClient(deployment.url, admin.key) as client:
        summary = await client.queue("q").work(cause_an_outage, batch=3, lease=lease)
    assert summary == (3, 0, 0, 0)
    assert await QueueApi(admin, "q").stats("successful", "abandoned") == (3, 0)


async def test_events_wait_in_the_outbox_while_the_broker_is_down(deployment):
    await deployment.serve("all")
    admin = await deployment.tenant("default")
    await admin.put("/queues/q")
    async with admin.channel() as channel:
        await (await channel.declare_queue("default.heard", durable=True)).bind(
            "workyard.events.default", "ItemAdded.#"
        )
    await asyncio.to_thread(deployment.rabbitmq.stop)
    try:
        item = await QueueApi(admin, "q").add()
    finally:
        await asyncio.to_thread(deployment.rabbitmq.start)
    async with admin.channel() as channel:
        heard = await channel.get_queue("default.heard")
        message = await until(lambda: heard.get(fail=False))
    assert b'"id":%d' % item["id"] in message.body
    await admin.publish("q", {})
    await admin.wait_for("/queues/q/stats", new=2)


async def test_on_hold_adds_are_taken_and_nothing_is_handed_out(deployment):
    await deployment.serve("gateway", "item-state", hold=True)
    admin = await deployment.tenant("default")
    await admin.put("/queues/q")
    await (queue := QueueApi(admin, "q")).add()
    assert await queue.claim() == []
    assert (await admin.refused("POST", "/queues/q/items", {"start": True}))["status"] == 409
