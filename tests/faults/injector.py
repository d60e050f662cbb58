"""One method for each kind of fault. Each returns when its fault is over."""

import asyncio
import json
import signal
import uuid
from contextlib import suppress

import psutil

from tests.faults.checker import POISON
from tests.faults.cluster import BULK
from tests.faults.load import AGAIN, Broker
from tests.faults.reading import POISONED_EVENT
from tests.support.waiting import until
from workyard.contracts import addresses
from workyard.kit import topology

_NO_TENANT = 10**9


class Injector:
    def __init__(self, cluster, load, ledger, random):
        self._cluster, self._load, self._ledger, self._random = cluster, load, ledger, random
        self._deployment = cluster.deployment

    async def inject(self, fault):
        await asyncio.sleep(fault.after)
        await getattr(self, fault.kind)(fault)
        self._ledger.faults[fault.kind] += 1

    async def kill(self, fault):
        await self._cluster.members[fault.target].restart(signal.SIGKILL)

    async def terminate(self, fault):
        await self._cluster.members[fault.target].restart(signal.SIGTERM)

    async def freeze(self, fault):
        await self._cluster.members[fault.target].freeze(fault.seconds)

    async def crash_postgres(self, fault):
        await _crash(self._deployment.postgres, fault.seconds)

    async def crash_broker(self, _fault):
        await _crash(self._deployment.rabbitmq, 0)  # Its start takes long enough.

    async def alarm(self, fault):
        await self._deployment.broker_eval(
            "Usual = vm_memory_monitor:get_vm_memory_high_watermark(), "
            "vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1}), "
            f"timer:sleep({int(fault.seconds * 1000)}), "
            "Alarms = rabbit_alarm:get_alarms(), "
            "vm_memory_monitor:set_vm_memory_high_watermark(Usual), "
            "[_ | _] = Alarms."
        )

    async def cut(self, fault):
        await until(self._cluster.proxies[fault.target].cut, 120)

    async def silence(self, fault):
        await until(self._cluster.proxies[fault.target].silence, 120)

    async def delay(self, fault):
        await self._cluster.proxies["amqp"].delay(2 * fault.seconds)

    async def delete_queue(self, fault):
        name = topology.service_queue(fault.target)
        async with Broker(self._deployment.amqp_url) as broker:
            await broker.persist(lambda channel: channel.queue_delete(name, timeout=20))

    async def duplicate(self, _fault):
        """Send earlier events again, out of order."""
        overheard = list(await until(lambda: self._load.overheard))
        async with Broker(self._deployment.amqp_url) as broker:
            for key, body in self._random.sample(overheard, min(len(overheard), 100)):
                await broker.publish(topology.PRIVATE_EXCHANGE, key, body, AGAIN)

    async def poison(self, _fault):
        async with Broker(self._deployment.amqp_url) as broker:
            for body in (b"\xff\x00", b'{"priority": "now"}', b"[" * 100_000):
                name = f"{POISON}-{uuid.uuid4()}"
                await broker.publish(addresses.items_exchange("default"), BULK, body, name)
                self._ledger.poison.add(name)
            for event in ("JobFinished", "TriggerFired", "FireSettled", "ItemAdded", "Audited"):
                key = topology.private_routing_key("default", event)
                own = senseless_event(event, self._cluster.admin.tenant_id)
                for body in (b"not JSON", own, senseless_event(event, _NO_TENANT)):
                    await broker.publish(topology.PRIVATE_EXCHANGE, key, body, POISON)
                if event == "Audited":  # The others may be in a queue that a fault deletes.
                    self._ledger.poison.add(
                        json.loads(own)[0]["id"].replace(POISONED_EVENT, POISON)
                    )


def senseless_event(event, tenant_id):
    envelope = {
        "id": POISONED_EVENT + str(uuid.uuid4())[len(POISONED_EVENT) :],
        "type": event,
        "time": "2027-01-01T00:00:00Z",
        "tenant_id": tenant_id,
        "folder_id": 0,
        "subject": POISON,
        "traceparent": f"00-{'1' * 32}-{'1' * 16}-00",
        "data": "senseless",
    }
    return json.dumps([envelope]).encode()


async def _crash(server, seconds):
    parents = [psutil.Process(child.pid) for child in server._children if child.poll() is None]
    for process in [*(parent, *parent.children(recursive=True)) for parent in parents]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    await asyncio.to_thread(server.stop)
    await asyncio.sleep(seconds)
    await asyncio.to_thread(server.start)
