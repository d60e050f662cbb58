import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import aio_pika
from msgspec import Raw

from tests.items.queue_api import QueueApi
from tests.support.waiting import until
from workyard.contracts.documents import encode
from workyard.contracts.events import Envelope, TroubleCleared, TroubleSeen
from workyard.kit import topology
from workyard.kit.tracing import new_traceparent

NOON = datetime.now(UTC)


def envelope(tenant, subject, event, second=0):
    time, data = NOON + timedelta(seconds=second), Raw(encode(event))
    kind = type(event).__name__
    return Envelope(uuid.uuid4(), kind, time, tenant.tenant_id, 0, subject, new_traceparent(), data)


async def send(tenant, *events):
    async with tenant.channel() as channel:
        exchange = await channel.get_exchange(topology.PRIVATE_EXCHANGE)
        for event in events:
            key = topology.private_routing_key(tenant.tenant, event.type)
            await exchange.publish(aio_pika.Message(encode([event])), key)


async def test_repeats_fold_into_one_alert_until_someone_resolves_it(tenant):
    first, second, third = (
        envelope(tenant, "s", TroubleSeen("c", "error", f"m{n}"), n) for n in (1, 2, 3)
    )
    async with tenant.events("AlertRaised") as heard:
        await send(tenant, second, first, second)
        raised = await heard()
        path = f"/alerts/{raised['data']['alert_id']}"
        await tenant.wait_for(path, count=2, message="m2", resolved_at=None)
        assert (await tenant.post(f"{path}/resolve"))["resolved_by"] == "admin"
        await send(tenant, first, third)
        assert (await heard())["data"]["message"] == "m3"
    assert [alert["count"] for alert in await tenant.all("/alerts")] == [1, 2]
    assert len(tenant.deployment.lines("alert.raised", tenant=tenant.tenant, level="error")) == 2


async def test_a_cause_that_has_passed_leaves_no_alert_open_in_any_order(tenant):
    seen, cleared = TroubleSeen("c", "warning", "m"), TroubleCleared("c")
    await send(
        tenant, envelope(tenant, "passed", cleared, 2), envelope(tenant, "came back", cleared, 2)
    )
    await send(tenant, envelope(tenant, "passed", seen, 1), envelope(tenant, "came back", seen, 3))
    [resolved] = await tenant.wait_for_list("/alerts", 1, state="resolved")
    [still_open] = await tenant.wait_for_list("/alerts", 1, state="open")
    assert (resolved["subject"], still_open["subject"]) == ("passed", "came back")


async def test_an_event_that_cannot_be_handled_is_kept_and_blocks_nothing(tenant):
    poison = envelope(tenant, "s", TroubleSeen("c", "no such severity", "m"))
    await send(tenant, poison, envelope(tenant, "s", TroubleSeen("after", "info", "m")))
    alerts = await tenant.wait_for_list("/alerts", 2)
    assert {alert["code"] for alert in alerts} == {"dead_letter", "after"}
    [letter] = await tenant.all("/dead-letters", service="activity")
    await tenant.delete(f"/dead-letters/{letter['id']}", service="activity")
    await tenant.wait_for_list("/alerts", 1, state="resolved", code="dead_letter")


async def test_a_full_subscriber_queue_delays_no_one(tenant, yard):
    await asyncio.gather(tenant.put("/queues/q"), yard.put("/queues/q"))
    async with tenant.channel() as channel:
        arguments = {"x-max-length": 1, "x-overflow": "reject-publish"}
        full = await channel.declare_queue(exclusive=True, arguments=arguments)
        await full.bind(f"workyard.events.{tenant.tenant}", "#")
        for api in (tenant, yard):
            async with api.events("ItemAdded") as heard:
                for _ in range(5):
                    item = await QueueApi(api, "q").add()
                    assert (await heard())["data"]["items"][0]["id"] == item["id"]
        await until(lambda: tenant.deployment.lines("subscriber.refusing", tenant=tenant.tenant))
