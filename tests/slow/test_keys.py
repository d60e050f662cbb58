import asyncio
import json

import pytest

from tests.support.deployment import SERVICES
from tests.support.waiting import until

DEFAULT_PERIODS = {"directory_interval": 2, "sleep_cap": 5}
PROMISED_SECONDS = 5
A_CALL = {
    "gateway": "/alerts",
    "item-state": "/queues",
    "trigger-scheduler": "/time-triggers",
    "queue-monitor": "/queue-triggers",
    "job-allocator": "/jobs",
}


async def test_a_revoked_key_is_refused_everywhere_while_the_broker_is_down(deployment):
    processes = {name: await deployment.serve(name, **DEFAULT_PERIODS) for name in SERVICES}
    admin = await deployment.tenant("default")
    await admin.put("/queues/q")
    await admin.put("/machines/m")
    leaver = await admin.with_key("admin", user="leaver")
    [key] = await admin.all("/keys", user="leaver")
    polls = [
        asyncio.create_task(leaver.call("POST", path, {"wait": 100, **body}))
        for path, body in (
            ("/queues/q/claim", {}),
            ("/machines/m/poll", {"host": "h", "connection": "c"}),
        )
    ]
    await admin.wait_for_list("/machines/m/hosts", 1)
    await processes["queue-monitor"].kill()

    async def refused_by(name):
        return (await leaver.at(processes[name]).call("GET", A_CALL[name])).status == 401

    await asyncio.to_thread(deployment.rabbitmq.stop)
    try:
        await admin.delete(f"/keys/{key['id']}")
        async with asyncio.timeout(PROMISED_SECONDS):
            assert [reply.json["code"] for reply in await asyncio.gather(*polls)] == [
                "key_revoked"
            ] * 2
            for name in set(SERVICES) - {"queue-monitor"}:
                await until(lambda name=name: refused_by(name))
        await processes["queue-monitor"].start()
        assert await refused_by("queue-monitor")
    finally:
        await asyncio.to_thread(deployment.rabbitmq.start)
    await admin.wait_for_list("/audit", 2, kind="key", name=str(key["id"]))


async def test_a_service_runs_on_its_copy_of_the_directory_while_the_gateway_is_down(deployment):
    gateway, item_state = await deployment.serve("gateway"), await deployment.serve("item-state")
    admin = await (await deployment.tenant()).new_folder()
    await admin.put("/queues/q")
    async with deployment.sql("item_state") as db:
        stored = "SELECT strpos(snapshot::text, $1) > 0 FROM directory_copy"
        await until(lambda: db.fetchval(stored, admin.folder))
    await gateway.kill()
    await item_state.kill()
    await item_state.start()
    assert (await admin.at(item_state).post("/queues/q/items"))["folder"] == admin.folder


@pytest.mark.parametrize("restarted_first", ["gateway", "item-state"])
async def test_the_secret_is_rotated_with_no_key_refused_on_the_way(deployment, restarted_first):
    processes = {name: await deployment.serve(name) for name in ("gateway", "item-state")}
    admin = await deployment.tenant("default")
    await admin.put("/queues/q")
    old, new = deployment.secret, "the-new-secret-of-this-test"

    async def roll_out(api, **secrets):
        for name in sorted(processes, key=lambda name: name != restarted_first):
            await processes[name].stop()
            processes[name].env = deployment.environment(**secrets)
            await processes[name].start()
            for each in (api, await api.with_key("producer")):
                await each.post("/queues/q/items")

    await roll_out(admin, secret=old, accepted_secrets=new)
    await roll_out(admin, secret=new, accepted_secrets=old)
    renewed = await admin.with_key("admin")
    assert [key["signed_with"] for key in await admin.all("/keys", role="admin")] == [
        "other_secret",
        "current_secret",
    ]
    await roll_out(renewed, secret=new)
    assert (await admin.refused("GET", "/queues"))["code"] == "invalid_key"
    assert old not in json.dumps(deployment.lines())
