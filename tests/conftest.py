import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.support.deployment import Deployment
from workyard.servers import Postgres, RabbitMQ, running

# A run that was started in the background ignores Ctrl-C, and so would every process under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--oldest-servers", action="store_true", help="use PostgreSQL 15 and RabbitMQ 3.10"
    )


@pytest.fixture(scope="session")
def servers(pytestconfig):
    """Started once. Tests that stop one of them start it again."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that they are stopped then too
    folder = Path(tempfile.mkdtemp(prefix="workyard-tests-"))
    oldest = pytestconfig.getoption("oldest_servers")
    postgres = Postgres(folder / "postgres", oldest=oldest)
    rabbitmq = RabbitMQ(folder / "rabbitmq", oldest=oldest)
    try:
        with running(postgres, rabbitmq):
            # Without a download, the host's programs may be of any version.
            assert not oldest or (postgres.version, rabbitmq.version) == ("15", "3.10")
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
