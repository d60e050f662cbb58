"""Producers on HTTP and RabbitMQ, and an outside subscriber. They write the ledger."""

import asyncio
import itertools
import json
from collections import Counter, deque
from contextlib import suppress

import aio_pika
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError

from tests.faults.checker import POISON
from tests.faults.cluster import BULK, SILENCE_LIMIT, TRIGGERED
from workyard.client.transport import FOREVER, Transport
from workyard.contracts import addresses, events
from workyard.kit import topology

AGAIN = "again"  # the id of a message that the run has duplicated

_PLANS = ("succeed",) * 193 + ("refuse",) * 4 + ("postpone",) * 2 + ("stumble",)
_BATCH = 400
_PAUSE = 0.3
_MOST_UNFINISHED = 20_000


class Broker:
    """A connection past the proxy, which repeats an action until the broker has taken it."""

    def __init__(self, url):
        self._url = url
        self._connection = self._channel = None

    async def persist(self, action):
        while True:
            try:
                if not self._channel or self._channel.is_closed:
                    await self.__aexit__()
                    self._connection = await aio_pika.connect(self._url, timeout=10)
                    self._channel = await self._connection.channel()
                return await action(self._channel)
            except OSError, AMQPError, ChannelInvalidStateError, asyncio.CancelledError:
                if asyncio.current_task().cancelling():  # Otherwise aiormq has lost the channel.
                    raise
                self._channel = None
                await asyncio.sleep(_PAUSE)

    async def publish(self, exchange, routing_key, body, message_id=None):
        async def publish(channel):
            message = aio_pika.Message(body, delivery_mode=2, message_id=message_id)
            target = await channel.get_exchange(exchange, ensure=False)
            await target.publish(message, routing_key, mandatory=False, timeout=30)

        await self.persist(publish)

    async def listen(self, queue, receive):
        async def listen(channel):
            await channel.set_qos(100)
            await (await channel.get_queue(queue)).consume(receive)
            await asyncio.shield((await channel.get_underlay_channel()).closing)

        while True:
            await self.persist(listen)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        if self._connection:
            with suppress(Exception):
                await asyncio.wait_for(self._connection.close(), 2)


class Load:
    def __init__(self, deployment, ledger, random):
        self.quota = 0  # Past it, the producers only trickle.
        self.is_over = False
        self.progress = Counter()
        self.overheard = deque(maxlen=500)  # messages between the services
        self._deployment, self._ledger, self._random = deployment, ledger, random
        self._serials = itertools.count(1)

    async def subscribe(self, channel):
        public = await channel.declare_queue("subscriber", durable=True)
        await public.bind(addresses.events_exchange("default"), "#")
        private = await channel.declare_queue("eavesdropper", durable=True)
        for event in {*heard for heard in events.LISTENERS.values()}:
            key = topology.private_routing_key("*", event.__name__)
            await private.bind(topology.PRIVATE_EXCHANGE, key)

    async def hear(self):
        async def receive(message):
            event = json.loads(message.body)
            kind, data = event["type"], event["data"]
            if isinstance(data, dict):  # not poison
                ids = [item["id"] for item in data.get("items", [])]
                heard = self._ledger.heard[kind]
                before = len(heard)
                heard.update(ids or [data.get("fire_id") or data.get("job_id")])
                if len(heard) > before and data.get("state", "successful") == "successful":
                    self.progress[f"{kind} of {event['subject'].rpartition('/')[2]}"] += 1
            await _acknowledge(message)

        async with Broker(self._deployment.amqp_url) as broker:
            await broker.listen("subscriber", receive)

    async def overhear(self):
        async def receive(message):
            if message.message_id not in (AGAIN, POISON):
                self.overheard.append((message.routing_key, message.body))
            await _acknowledge(message)

        async with Broker(self._deployment.amqp_url) as broker:
            await broker.listen("eavesdropper", receive)

    async def produce(self, key):
        http = Transport(self._deployment.url, key, patience=FOREVER, reply_seconds=SILENCE_LIMIT)

        async def batch(queue, rows, name):
            body = {"items": rows, "request_id": name}
            return json.loads(await http.call("POST", f"/queues/{queue}/items/batch", body))["ids"]

        async def single(queue, rows, name):
            body = rows[0] | {"request_id": name}
            return [json.loads(await http.call("POST", f"/queues/{queue}/items", body))["id"]]

        async def publish(queue, rows, name):
            exchange = addresses.items_exchange("default")
            await broker.publish(exchange, queue, json.dumps(rows).encode(), name)
            return [None] * len(rows)

        try:
            async with Broker(self._deployment.amqp_url) as broker, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_adding(batch, BULK, _BATCH, _PAUSE))
                tasks.create_task(self._keep_adding(publish, BULK, _BATCH, _PAUSE))
                tasks.create_task(self._keep_adding(single, BULK, 1, _PAUSE))
                tasks.create_task(self._keep_adding(batch, TRIGGERED, 6, 4))
        finally:
            await http.close()

    async def _keep_adding(self, add, queue, size, pause):
        ledger = self._ledger
        while not self.is_over:
            backlog = len(ledger.sent) - len(ledger.heard["ItemFinished"])
            has_room = len(ledger.sent) < self.quota and backlog < _MOST_UNFINISHED
            serials = list(itertools.islice(self._serials, size if has_room else min(size, 6)))
            plans = dict(zip(serials, self._random.choices(_PLANS, k=len(serials)), strict=True))
            ledger.sent |= plans
            rows = [{"payload": {"serial": serial, "plan": plans[serial]}} for serial in serials]
            ids = await add(queue, rows, f"from-{serials[0]}")
            ledger.acknowledged |= zip(serials, ids, strict=True)
            self.progress[f"{add.__name__} to {queue}"] += 1
            await asyncio.sleep(pause)


async def _acknowledge(message):
    with suppress(OSError, AMQPError, ChannelInvalidStateError):  # It will come again.
        await message.ack()
