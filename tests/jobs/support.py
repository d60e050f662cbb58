"""The two parties that job-allocator serves: runners and trigger services."""

import asyncio
import itertools
import json
import uuid
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import aio_pika

from tests.support.api import unique
from tests.support.deployment import clean_environment
from tests.support.waiting import until
from workyard.kit import topology
from workyard.kit.tracing import new_traceparent

# Far above the ids that the real trigger services of a shared deployment give out.
new_id = itertools.count(10**15).__next__


def ids(jobs):
    return [job["id"] for job in jobs]


async def define_machine(api, slots=1, **fields):
    """A machine for this folder alone, so that tests in other folders never meet it."""
    name = unique("machine")
    slots = {"unattended": slots} if isinstance(slots, int) else slots
    await api.put(f"/machines/{name}", **{"slots": slots, "folders": [api.folder]} | fields)
    return name


async def define_accounts(api, count, **fields):
    names = [unique("account") for _ in range(count)]
    for name in names:
        await api.put(f"/accounts/{name}", **{"folders": [api.folder]} | fields)
    return names


async def define_process(api, name="book", script="true", **fields):
    return await api.put(f"/processes/{name}", command=["sh", "-c", script], **fields)


async def start(api, process="book", **fields):
    return (await api.post(f"/processes/{process}/jobs", **fields))["items"]


async def state_of(api, job):
    return (await api.get(f"/jobs/{job['id']}"))["state"]


async def wait_for_alert(api, code, state="open", **fields):
    async def found():
        alerts = await api.all("/alerts", code=code, state=state, folder=None)
        return next((alert for alert in alerts if fields.items() <= alert.items()), None)

    return await until(found)


async def run_runner(api, machine, *options, url=None, **settings):
    """The real `workyard runner`."""
    key = (await api.with_key("runner")).key
    env = clean_environment(url=url or api.deployment.url, key=key, **settings)
    return await api.deployment.run(["runner", "--machine", machine, *options], env).start()


class Robot:
    """Speaks the runner's protocol, and runs nothing."""

    def __init__(self, api, machine, host=None, account=None):
        self.api, self.machine, self.account = api, machine, account
        self.host = host or unique("host")
        self.connection = str(uuid.uuid4())
        self.held = {}

    def restarted(self):
        return Robot(self.api, self.machine, self.host, self.account)

    def body(self, **fields):
        jobs = [{"id": job_id, "state": state} for job_id, state in self.held.items()]
        identity = {"host": self.host, "connection": self.connection, "account": self.account}
        return identity | {"jobs": jobs} | fields

    async def ask(self, **fields):
        """Poll, and forget the reply."""
        return await self.api.post(f"/machines/{self.machine}/poll", **self.body(**fields))

    async def refusal(self):
        return await self.api.refused("POST", f"/machines/{self.machine}/poll", self.body())

    async def poll(self, **fields):
        orders = await self.ask(**fields)
        self.held |= dict.fromkeys(ids(orders["start"]), "running")
        self.held |= dict.fromkeys(orders["stop"], "stopping")
        self.held |= dict.fromkeys(orders["kill"], "terminating")
        return orders

    async def take(self, **fields):
        return ids((await self.poll(**fields))["start"])

    async def listen(self):
        """Open a long poll, and return its task once the server has seen it."""
        task = asyncio.create_task(self.poll(wait=60))

        async def seen_at():
            hosts = await self.api.all(f"/machines/{self.machine}/hosts")
            return self.host in (host["name"] for host in hosts)

        await until(seen_at)
        return task

    async def report(self, job_id, what, **fields):
        body = {"connection": self.connection} | fields
        return await self.api.call("POST", f"/jobs/{job_id}/{what}", body)

    async def finish(self, job_id, state="successful", **fields):
        reply = await self.report(job_id, "finish", state=state, **fields)
        self.held.pop(job_id, None)
        return reply.status


class Triggers:
    """Publishes what the trigger services do, and hears how each fire was settled."""

    def __init__(self, api, folder_id, exchange):
        self.api, self.folder_id, self.exchange = api, folder_id, exchange
        self.trigger_id = new_id()

    @classmethod
    @asynccontextmanager
    async def of(cls, api):
        async with api.events("FireSettled") as heard, cls.deaf(api) as triggers:
            triggers.heard = heard
            yield triggers

    @classmethod
    @asynccontextmanager
    async def deaf(cls, api):
        folder = await api.get(f"/folders/{api.folder}")
        async with api.channel() as channel:
            yield cls(api, folder["id"], await channel.get_exchange(topology.PRIVATE_EXCHANGE))

    def draft(self, count=1, strategy="per_process", **fields):
        return {
            "fire_id": new_id(),
            "trigger_id": self.trigger_id,
            "trigger": "nightly",
            "kind": "time",
            "process": "book",
            "scheduled_at": "2030-01-02T11:20:00Z",
            "count": count,
            "strategy": strategy,
        } | fields

    async def send(self, *events, kind="TriggerFired", traceparent=None):
        envelopes = [
            {
                "id": str(uuid.uuid4()),
                "type": kind,
                "time": datetime.now(UTC).isoformat(),
                "tenant_id": self.api.tenant_id,
                "folder_id": self.folder_id,
                "subject": "book",
                "traceparent": traceparent or new_traceparent(),
                "data": data,
            }
            for data in events
        ]
        key = topology.private_routing_key(self.api.tenant, kind)
        await self.exchange.publish(aio_pika.Message(json.dumps(envelopes).encode()), key)

    async def settled(self):
        return (await self.heard())["data"]

    async def fire(self, *arguments, **fields):
        await self.send(self.draft(*arguments, **fields))
        return await self.settled()


async def printed(api, job):
    """Wait for the job's first output."""
    return (await api.get(f"/jobs/{job['id']}/log", wait=30))["text"]


async def ended(api, job):
    return await api.get(f"/jobs/{job['id']}", wait=30)
