import asyncio
import json

import aio_pika
import pamqp.encode
import pytest

from tests.items.queue_api import QueueApi
from tests.support.waiting import SECONDS, until


async def keys_of(queue, count):
    return [item["key"] for item in await queue.api.wait_for_list(f"{queue.path}/items", count)]


async def letters(yard, count):
    async def own():
        everything = await yard.all("/dead-letters")
        found = [each for each in everything if each["routing_key"].startswith(f"{yard.folder}/")]
        return len(found) >= count and found

    return await until(own)


async def test_a_message_id_stands_in_for_a_missing_key(queue, yard):
    await yard.publish("INVOICES", {"payload": 1}, {"payload": 1}, message_id="m")
    await yard.publish("invoices", *[[{}, {"key": "own"}, {}]] * 2, message_id="a")
    await yard.publish("invoices", {"key": "last"})
    assert await keys_of(queue, 5) == ["m", "a#0", "own", "a#2", "last"]


async def test_equal_messages_without_an_id_are_separate_items_in_order(queue, yard):
    await yard.publish("invoices", *({"payload": n // 2} for n in range(300)))
    items = await yard.wait_for_list(f"{queue.path}/items", 300)
    assert [item["payload"] for item in items] == [n // 2 for n in range(300)]


async def test_a_cloud_event_becomes_an_item_once(queue, yard):
    event = {"specversion": "1.0", "type": "t", "source": "/erp", "id": "7", "subject": "A-17"}
    await yard.publish("invoices", *[event | {"data": {"total": 5}}] * 2, [event | {"id": "8"}])
    assert await keys_of(queue, 2) == ["/erp 7", "/erp 8"]
    first, _ = await queue.items()
    assert (first["payload"], first["reference"]) == ({"total": 5}, "A-17")


async def test_a_bad_message_becomes_a_dead_letter_and_blocks_nothing(new_queue, yard):
    queue = await new_queue(payload_schema={"required": ["total"]})
    good = {"payload": {"total": 1}, "key": "good"}
    bad = [b"{broken", b"", b"\xff", {"total": 1}, [good, {}], {"start": True} | good]
    await yard.publish("invoices", *bad, good)
    assert await keys_of(queue, 1) == ["good"]
    kept = await letters(yard, len(bad))
    assert [letter["code"] for letter in kept] == [
        *["invalid_json"] * 3,
        *("invalid_request", "payload_invalid", "start_not_allowed"),
    ]
    assert "goes in `payload`" in kept[3]["reason"]
    assert kept[4]["reason"].startswith("Row 1: The payload does not fit")
    assert (await yard.call("GET", f"/dead-letters/{kept[0]['id']}/body")).text == "{broken"


async def test_a_dead_letter_is_replayed_once_when_its_cause_is_gone(yard, new_queue):
    await yard.publish("later", {"payload": 1})
    [letter] = await letters(yard, 1)
    path = f"/dead-letters/{letter['id']}/replay"
    assert letter["code"] == (await yard.refused("POST", path))["code"] == "queue_not_found"
    queue = await new_queue("later")
    await asyncio.gather(*(yard.call("POST", path) for _ in range(4)))
    assert await queue.stats("new") == (1,)
    assert (await yard.refused("POST", path))["code"] == "dead_letter_not_found"


async def test_properties_that_cannot_be_decoded_do_not_stop_the_intake(queue, yard, monkeypatch):
    def raw_bytes(value):
        data = value.encode("latin-1") if value == "\xff" else value.encode()
        return bytes([len(data)]) + data

    monkeypatch.setitem(pamqp.encode.METHODS, "shortstr", raw_bytes)
    await yard.publish("invoices", {}, message_id="\xff")
    assert await keys_of(queue, 1) == [r"\xff"]


@pytest.mark.parametrize("reply_to", ["amq.rabbitmq.reply-to", "default.replies"])
async def test_reply_to_gets_the_batch_reply(queue, yard, reply_to):
    async with yard.channel() as channel:
        replies = asyncio.Queue()
        if reply_to.startswith("default."):
            inbox = await channel.declare_queue(reply_to, exclusive=True)
        else:
            inbox = await channel.get_queue(reply_to, ensure=False)
        await inbox.consume(replies.put, no_ack=True)
        exchange = await channel.get_exchange("workyard.items.default")
        answers = []
        for body in (b"[{}, {}]", b'[{}, {"priority": 1}]'):
            message = aio_pika.Message(body, reply_to=reply_to, correlation_id="c")
            await exchange.publish(message, f"{yard.folder}/invoices")
            answers.append(await asyncio.wait_for(replies.get(), SECONDS))
    accepted, refused = (json.loads(answer.body) for answer in answers)
    assert accepted == {"ids": [item["id"] for item in await queue.items()], "errors": []}
    assert (refused["ids"], refused["errors"][0]["index"]) == ([], 1)
    assert answers[0].correlation_id == "c"


async def test_no_reply_goes_to_a_queue_of_another_tenant(tenant):
    await tenant.put("/queues/q")
    async with tenant.channel() as channel:
        theirs = await channel.declare_queue("other.replies", exclusive=True)
        own = await channel.declare_queue(f"{tenant.tenant}.replies", exclusive=True)
        for inbox in (theirs, own):
            await tenant.publish("q", {}, reply_to=inbox.name)
        await until(lambda: own.get(fail=False))
        assert await theirs.get(fail=False) is None
    assert await QueueApi(tenant, "q").stats("new") == (2,)
