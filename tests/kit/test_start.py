import asyncio
import subprocess

from tests.support.deployment import WORKYARD, clean_environment
from workyard.item_state.service import BLUEPRINT
from workyard.kit.config import Config
from workyard.kit.migrations import migrate


async def test_replicas_that_migrate_at_once_take_turns(deployment):
    url = deployment.database_url
    await asyncio.gather(*(migrate(url, BLUEPRINT.name, BLUEPRINT.migrations) for _ in range(6)))
    done = subprocess.run([*WORKYARD, "migrate"], env=clean_environment(database_url=url))
    async with deployment.sql() as db:
        schemas = await db.fetchval("SELECT count(*) FROM pg_tables WHERE tablename = 'migration'")
        applied = await db.fetchval("SELECT count(*) FROM item_state.migration")
    assert (done.returncode, schemas, applied) == (0, 6, 2)


def test_a_service_without_its_secret_refuses_to_start():
    env = clean_environment(database_url="postgresql://127.0.0.1:1", amqp_url="amqp://127.0.0.1:1")
    done = subprocess.run([*WORKYARD, "serve", "all"], env=env, capture_output=True, text=True)
    assert (done.returncode, "WORKYARD_SECRET: not set" in done.stderr) == (1, True)


def test_the_periods_have_their_defaults():
    defaults = {name: field.default for name, field in Config.model_fields.items()}
    assert {
        "sleep_cap": 5,
        "directory_interval": 2,
        "reconcile_interval": 15,
        "fire_expiry": 30,
        "outage_grace": 300,
        "first_backoff": 1,
        "longest_backoff": 300,
    }.items() <= defaults.items()
