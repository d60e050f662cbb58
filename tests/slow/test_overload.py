"""More than a service can take. Times and memory are measured by `benchmarks/overload.py`."""

import asyncio
import json
import resource
from contextlib import suppress

import pytest
from yarl import URL

from tests.items.queue_api import QueueApi
from tests.support.waiting import until


@pytest.fixture
async def busy(tenant):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    await tenant.put("/queues/q")
    return QueueApi(tenant, "q")


async def open_request(api, method, path, length=0):
    """Send only the head of a request, and read nothing."""
    url = URL(api.deployment.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    head = f"{method} /api/v1{path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n"
    writer.write(f"{head}Authorization: Bearer {api.key}\r\n\r\n".encode())
    return reader, writer


async def test_a_tenant_that_sends_too_much_is_told_when_to_retry_and_others_are_served(busy, yard):
    await yard.put("/queues/q")
    uploads = [await open_request(busy.api, "POST", "/queues/q/items/batch", 2**24) for _ in "ab"]
    body = {"items": [{"payload": "x" * 10**6}] * 6}

    async def refused():
        reply = await busy.api.call("POST", "/queues/q/items/batch", body)
        return reply if reply.status == 503 else None

    reply = await until(refused)
    assert (reply.json["code"], reply.headers["Retry-After"]) == ("overloaded", "1")
    assert (await busy.add())["status"] == "new"
    assert len((await QueueApi(yard, "q").add_many(body["items"]))["ids"]) == 6
    for _, writer in uploads:
        writer.close()

    async def accepted():
        return not await refused()

    await until(accepted)


async def test_a_tenant_that_fills_its_share_of_connections_leaves_some_to_others(
    busy, yard, shared
):
    await yard.put("/queues/q")
    queue_id = (await busy.api.get(busy.path))["id"]
    async with shared.sql("item_state") as db, db.transaction():
        await db.execute("SELECT pg_advisory_xact_lock(lock_number($1))", f"queue {queue_id}")
        stuck = asyncio.gather(*(busy.api.call("POST", "/queues/q/claim") for _ in range(30)))

        async def refused():
            call = asyncio.create_task(busy.api.call("GET", "/queues/q"))
            probes.append(call)
            return any(each.done() and each.result().status == 503 for each in probes)

        probes = []
        await until(refused)
        item = await QueueApi(yard, "q").add()
        assert [each["id"] for each in await QueueApi(yard, "q").claim()] == [item["id"]]
    assert {reply.status for reply in await stuck + await asyncio.gather(*probes)} <= {200, 503}


async def test_two_thousand_long_polls_each_get_their_own_item(busy):
    async def claim():
        while True:
            reply = await busy.api.call("POST", "/queues/q/claim", {"wait": 100})
            if reply.status == 200:
                return [item["id"] for item in reply.json["items"]]
            await asyncio.sleep(float(reply.headers["Retry-After"]))

    polls = asyncio.gather(*(claim() for _ in range(2000)))
    added = None
    while not added:
        added = (
            await busy.api.call("POST", "/queues/q/items/batch", {"items": [{}] * 2000})
        ).json.get("ids")
    assert sorted([*ids for ids in await polls]) == added


async def test_clients_that_never_read_are_cut_off_before_their_replies_fill_the_memory(
    busy, shared
):
    await busy.add_many([{"payload": "x" * 10**6}] * 12)
    stalled = []
    for _ in range(12):
        reader, writer = await open_request(busy.api, "GET", "/queues/q/items")
        await reader.readuntil(b"\r\n\r\n")
        stalled.append((reader, writer))
    assert len(await busy.items()) == 12
    whole = 0
    for reader, writer in stalled:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            whole += len(await reader.readexactly(12 * 10**6)) > 0
        writer.close()
    assert 1 <= whole <= 5


async def test_an_oversized_or_unauthorised_body_is_refused_before_it_is_sent(busy):
    for key, length, status in [(busy.api.key, 2**24 + 1, 413), ("nonsense", 2**24, 401)]:
        busy.api.key = key
        reader, writer = await open_request(busy.api, "PUT", "/queues/q", length)
        head = await reader.readuntil(b"\r\n\r\n")
        assert json.loads(await reader.readuntil(b"}"))["status"] == status, head
        writer.close()


async def test_an_upload_that_stalls_gives_its_room_back(deployment):
    await deployment.serve("gateway", "item-state", silence_limit=2)
    admin = await deployment.tenant("default")
    for method, path in [("POST", "/queues/q/items/batch"), ("PUT", "/queues/q")]:
        reader, writer = await open_request(admin, method, path, 2**24)
        assert b"request_stalled" in await asyncio.wait_for(reader.readuntil(b"}"), 30)
        writer.close()
