import aio_pika

from tests.faults.injector import senseless_event
from tests.items.queue_api import QueueApi
from workyard.kit import topology


async def test_an_event_that_cannot_be_made_public_blocks_no_other(tenant):
    await tenant.put("/queues/q")
    async with tenant.events("ItemAdded") as heard, tenant.channel() as channel:
        message = aio_pika.Message(senseless_event("TriggerFired", tenant.tenant_id))
        await channel.default_exchange.publish(message, topology.subscribers_queue(tenant.tenant))
        item = await QueueApi(tenant, "q").add()
        assert (await heard())["data"]["items"][0]["id"] == item["id"]
    [alert] = await tenant.wait_for_list("/alerts", 1)
    assert alert["code"] == "dead_letter"
