"""Connections that go silent, one kind at a time."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest
from yarl import URL

from tests.faults.proxy import Proxy
from tests.items.queue_api import QueueApi
from tests.support.waiting import until
from workyard.client import AsyncClient
from workyard.kit.database import Database, lock
from workyard.kit.outages import is_outage


@pytest.fixture
async def pool_behind_a_proxy(shared, monkeypatch):
    """A pool of four open connections, and the function that silences them."""
    monkeypatch.setenv("WORKYARD_SILENCE_LIMIT", "2")
    url = URL(shared.database_url)
    async with Proxy(url.port) as proxy:
        db = Database(str(url.with_port(proxy.port)), "silent", 4, {})
        await db.open()
        async with AsyncExitStack() as stack:
            for _ in range(4):
                await stack.enter_async_context(db.connection())
        yield db, proxy.silence
        db.close()


async def test_one_timeout_replaces_every_silent_connection_and_frees_its_locks(
    pool_behind_a_proxy,
):
    db, silence = pool_behind_a_proxy

    async def take_the_lock(then=lambda: None):
        async with db.transaction() as connection:
            await lock(connection, "name")
            then()
            return await connection.fetchval("SELECT 1")

    with pytest.raises(check=is_outage):
        await take_the_lock(then=silence)
    assert await asyncio.gather(*(take_the_lock() for _ in range(4))) == [1] * 4
    assert not [task for task in asyncio.all_tasks() if task.get_coro().__name__ == "close"]


async def test_a_transaction_that_was_ended_while_frozen_counts_as_an_outage(shared, monkeypatch):
    monkeypatch.setenv("WORKYARD_SILENCE_LIMIT", "2")

    async def freeze_before_the_commit():
        async with db.transaction():
            time.sleep(3)

    db = Database(shared.database_url, "frozen", 2, {})
    await db.open()
    with pytest.raises(check=is_outage):
        await freeze_before_the_commit()
    db.close()


async def test_a_worker_keeps_its_lease_when_its_connections_go_silent(yard):
    await yard.put("/queues/q")
    await (queue := QueueApi(yard, "q")).add()
    loop, lease = asyncio.get_running_loop(), 8

    async def outlast_the_lease(_item):
        assert proxy.silence()
        began = loop.time()
        await until(lambda: loop.time() > began + lease + 2)

    async with (
        Proxy(URL(yard.deployment.url).port) as proxy,
        AsyncClient(proxy.url, yard.key, folder=yard.folder) as client,
    ):
        await client.queue("q").work(outlast_the_lease, lease=lease)
    assert await queue.stats("successful", "abandoned") == (1, 0)
