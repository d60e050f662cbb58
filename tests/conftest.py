import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.deployment import Deployment
from workyard.servers import Postgres, RabbitMQ, running


@pytest.fixture(scope="session")
def servers():
    """Started once. Tests that stop one of them start it again."""
    folder = Path(tempfile.mkdtemp(prefix="workyard-tests-"))
    postgres, rabbitmq = Postgres(folder / "postgres"), RabbitMQ(folder / "rabbitmq")
    try:
        with running(postgres, rabbitmq):
            yield postgres, rabbitmq
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
async def shared(servers, tmp_path_factory):
    """All services in one process, for every test that does not disturb them."""
    async with Deployment(*servers, tmp_path_factory.mktemp("shared")) as deployment:
        await deployment.serve("all")
        yield deployment


@pytest.fixture(scope="session")
async def default_tenant(shared):
    return await shared.tenant("default")


@pytest.fixture
async def yard(default_tenant):
    """An admin in a new folder of a tenant that other tests use too."""
    yield await default_tenant.new_folder()
    default_tenant.deployment.check_logs()


@pytest.fixture
async def tenant(shared):
    """An admin of a new tenant. Slower than `yard`, but settings and machines are its own."""
    yield await shared.tenant()
    shared.check_logs()


@pytest.fixture
async def deployment(servers, tmp_path):
    """An empty database and virtual host, on which the test starts what it needs."""
    async with Deployment(*servers, tmp_path) as deployment:
        yield deployment
        deployment.check_logs()
