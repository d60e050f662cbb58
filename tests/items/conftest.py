import pytest

from tests.items.queue_api import QueueApi


@pytest.fixture
def new_queue(yard):
    async def define(name="invoices", **settings):
        await yard.put(f"/queues/{name}", **settings)
        return QueueApi(yard, name)

    return define


@pytest.fixture
async def queue(new_queue):
    return await new_queue()
