import pytest
from aiohttp import web

from tests.access.world import build
from workyard.servers import free_port


@pytest.fixture
async def receiver_url():
    """Where every webhook of these tests points."""

    async def accept(_request):
        return web.Response()

    runner, port = web.ServerRunner(web.Server(accept)), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    yield f"http://127.0.0.1:{port}/"
    await runner.cleanup()


@pytest.fixture
async def world(shared, receiver_url):
    yield await build(shared, receiver_url)
    shared.check_logs()
