import pytest

from workyard.client import AsyncClient, Client


@pytest.fixture
def client(yard):
    with Client(yard.deployment.url, yard.key, folder=yard.folder) as client:
        yield client


@pytest.fixture
def queue(client):
    queue = client.queue("invoices")
    queue.define()
    return queue


@pytest.fixture
async def async_queue(yard, queue):
    async with AsyncClient(yard.deployment.url, yard.key, folder=yard.folder) as client:
        yield client.queue(queue.name)
