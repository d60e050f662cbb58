import asyncio
from types import SimpleNamespace

import pytest
from yarl import URL

from tests.support.deployment import SERVICES, Deployment
from workyard.kit.database import schema_of


@pytest.fixture(scope="session")
async def spread(servers, tmp_path_factory):
    """Each service in its own process, with a database role that owns only its own schemas."""
    async with Deployment(*servers, tmp_path_factory.mktemp("spread")) as deployment:
        urls = {}
        async with deployment.sql() as db:
            for service in SERVICES:
                role = f"{deployment.name}_{schema_of(service)}"
                await db.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{deployment.secret}'")
                schemas = ["tenancy", "activity"] if service == "gateway" else [schema_of(service)]
                for schema in schemas:
                    await db.execute(f"CREATE SCHEMA {schema} AUTHORIZATION {role}")
                url = URL(deployment.database_url).with_user(role).with_password(deployment.secret)
                urls[service] = str(url)
        processes = {
            service: await deployment.serve(service, wait=False, database_url=url)
            for service, url in urls.items()
        }
        await asyncio.gather(*(process.ready() for process in processes.values()))
        admin = await deployment.tenant("default")
        yield SimpleNamespace(deployment=deployment, processes=processes, urls=urls, admin=admin)


@pytest.fixture
async def yard(spread):
    yield await spread.admin.new_folder()
    spread.deployment.check_logs()
