import asyncio
import json
from ipaddress import ip_network

import pytest
from aiohttp import web
from standardwebhooks import Webhook

from tests.items.queue_api import QueueApi
from tests.support.waiting import until
from workyard.activity.destinations import may_reach
from workyard.servers import free_port


class Receiver:
    def __init__(self, mood="well"):
        self.mood, self.port = mood, free_port()
        self.url = f"http://127.0.0.1:{self.port}/hook/T0KEN"
        self.taken, self.paths = [], set()
        self.recovered = asyncio.Event()
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)

    async def listen(self):
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

    async def _answer(self, request):
        self.paths.add(request.path)
        body = await request.read()
        if self.mood == "slow":
            await self.recovered.wait()
        if b"unwanted" in body:
            return web.Response(status=400)
        if self.mood == "redirecting":
            return web.Response(status=307, headers={"Location": "/elsewhere"})
        self.taken.append((body, dict(request.headers)))
        return web.Response(status=204)

    def events(self):
        return {headers["webhook-id"]: json.loads(body) for body, headers in self.taken}


@pytest.fixture
async def receivers():
    made = []

    async def make(mood="well"):
        made.append(receiver := Receiver(mood))
        if mood != "down":
            await receiver.listen()
        return receiver

    yield make
    for receiver in made:
        await receiver._runner.cleanup()


async def test_a_troubled_receiver_gets_every_event_later_and_delays_no_other(tenant, receivers):
    well, *troubled = [await receivers(mood) for mood in ("well", "down", "slow", "redirecting")]
    secrets = {}
    for each in (*troubled, well):
        saved = await tenant.put(f"/webhooks/{each.mood}", url=each.url, events=["ItemAdded"])
        secrets[each] = saved["secret"]
    await tenant.put("/queues/q")
    for _ in range(5):
        await QueueApi(tenant, "q").add()

    await until(lambda: len(well.events()) == 5)
    assert [each.taken for each in troubled] == [[]] * 3

    async def last_error(name):
        return [d["error"] for d in await tenant.all(f"/webhooks/{name}/deliveries") if d["error"]]

    assert "cannot be reached" in (await until(lambda: last_error("down")))[0]
    assert "not followed" in (await until(lambda: last_error("redirecting")))[0]
    await troubled[0].listen()
    for each in troubled:
        each.mood = "well"
        each.recovered.set()
    for each, secret in secrets.items():
        await until(lambda each=each: each.events() == well.events())
        assert each.paths == {"/hook/T0KEN"}
        assert all(Webhook(secret).verify(*taken)["type"] == "ItemAdded" for taken in each.taken)
    await tenant.wait_for_list("/webhooks/down/deliveries", 5, state="delivered")


async def test_events_that_a_receiver_rejects_hold_up_no_others(tenant, receivers):
    receiver = await receivers()
    await tenant.put("/webhooks/w", url=receiver.url, events=["ItemAdded"])
    await tenant.put("/queues/q")
    for _ in range(8):
        await QueueApi(tenant, "q").add(reference="unwanted")
    await tenant.wait_for_list("/webhooks/w/deliveries", 8)
    await QueueApi(tenant, "q").add(reference="wanted")
    await until(receiver.events)
    await tenant.wait_for_list("/alerts", 1, code="webhook_failing")


async def test_error_alerts_reach_a_chat_tool_as_text(tenant, receivers):
    chat = await receivers()
    settings = {
        "url": chat.url,
        "events": ["AlertRaised"],
        "min_severity": "error",
        "format": "text",
    }
    await tenant.put("/webhooks/chat", **settings)
    await tenant.put("/queues/<!channel>", abandon_after=0.5)
    queue = QueueApi(tenant, "<!channel>")
    await queue.failed_item()
    await queue.add(start=True)
    [message] = (await until(chat.events)).values()
    assert message["text"].startswith("Workyard error, default/&lt;!channel&gt;: Items of queue")
    assert await tenant.post("/webhooks/chat/test") == {"status": 204, "error": None}


async def test_the_secret_and_the_path_stay_out_of_the_audit(tenant):
    url = "http://user:PASSW0RD@127.0.0.1:1/T0KEN"
    made = await tenant.put("/webhooks/w", url=url, enabled=False)
    assert (await tenant.put("/webhooks/w", url=url))["secret"] is None
    await tenant.put("/webhooks/w", url=url, secret=(own := "whsec_" + "A" * 32))
    entries = await tenant.wait_for_list("/audit", 2, kind="webhook")
    assert [entry["action"] for entry in entries] == ["changed", "created"]
    shown = json.dumps([entries, {**await tenant.get("/webhooks/w"), "url": None}])
    assert not any(secret in shown for secret in (made["secret"], own, "T0KEN", "PASSW0RD"))


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_addresses_that_are_not_public_are_refused(address):
    assert not may_reach(address, [ip_network("10.9.0.0/16")])


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822", "10.9.0.7"]
)
def test_public_and_allowed_addresses_are_reached(address):
    assert may_reach(address, [ip_network("10.9.0.0/16")])


async def test_by_default_not_even_loopback_is_reached(deployment, receivers):
    await deployment.serve("gateway", webhook_allowed_networks="")
    admin, receiver = await deployment.tenant("default"), await receivers()
    problem = await admin.refused("PUT", "/webhooks/w", {"url": receiver.url})
    assert problem["code"] == "address_not_public"
    await admin.put("/webhooks/w", url=receiver.url.replace("127.0.0.1", "localhost"))
    assert "not a public address" in (await admin.post("/webhooks/w/test"))["error"]
    assert receiver.paths == set()
