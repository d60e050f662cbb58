import asyncio
from collections import Counter

import pytest

from tests.items.queue_api import QueueApi


@pytest.fixture(scope="module")
async def sleepy(spread):
    """Two more item-state replicas, which look at the tables only when they are woken."""
    settings = {"database_url": spread.urls["item-state"], "sleep_cap": "1h"}
    replicas = await asyncio.gather(
        *(spread.deployment.serve("item-state", **settings) for _ in "ab")
    )
    yield replicas
    assert [await replica.stop() for replica in replicas] == [0, 0]


@pytest.fixture
async def both(sleepy, yard):
    await yard.put("/queues/q")
    return [QueueApi(yard.at(replica), "q") for replica in sleepy]


async def test_an_add_on_one_replica_ends_a_long_poll_on_another(both, yard):
    here, there = both
    started = await here.add(start=True)
    result = {"id": started["id"], "status": "successful"}
    await there.stats()  # A change of the directory would wake it too, so let it catch up first.
    waiting = asyncio.create_task(there.claim(wait=100, results=[result]))
    await yard.wait_for("/queues/q/stats", successful=1)
    item = await here.add()
    assert [each["id"] for each in await asyncio.wait_for(waiting, 20)] == [item["id"]]


async def test_sixteen_workers_on_two_replicas_never_share_an_item(both):
    added = await both[0].add_many([{}] * 20_000)

    async def work(queue, limit):
        taken, results = [], []
        while items := await queue.claim(limit, results=results):
            taken += [item["id"] for item in items]
            results = [{"id": i["id"], "claim": i["claim"], "status": "successful"} for i in items]
        return taken

    taken = await asyncio.gather(*(work(both[n % 2], 5 + 7 * n) for n in range(16)))
    assert Counter(id_ for ids in taken for id_ in ids) == Counter(added["ids"])
    assert await both[1].stats("successful", "in_progress", "new") == (20_000, 0, 0)


async def test_a_request_repeated_at_once_on_two_replicas_has_one_effect(both):
    for number in range(30):
        adds = await asyncio.gather(*(q.add_many([{}] * 4, request_id=f"a{number}") for q in both))
        keyed = await asyncio.gather(*(q.add(key=str(number)) for q in both))
        claims = await asyncio.gather(*(q.claim(2, request_id=f"c{number}") for q in both))
        assert (adds[0], keyed[0]["id"], claims[0]) == (adds[1], keyed[1]["id"], claims[1])
    assert await both[0].stats("added", "in_progress") == (150, 60)


async def test_two_reviewers_retrying_on_two_replicas_make_one_item(both):
    ids = [(await both[0].failed_item())["id"] for _ in range(20)]
    for id_ in ids:
        await asyncio.gather(
            *(q.api.post("/reviews/status", ids=[id_], status="retried") for q in both)
        )
    assert [item["retry_of"] for item in await both[0].items(status="new")] == ids
