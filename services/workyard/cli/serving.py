"""Running services in this process, and migrating their schemas."""

import asyncio
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from workyard.cli import event_loop
from workyard.contracts.addresses import PATHS
from workyard.contracts.errors import UnavailableError
from workyard.kit import hosting, logs, migrations
from workyard.kit.config import Config, DatabaseConfig, load
from workyard.kit.database import schema_of
from workyard.kit.lifecycle import Blueprint
from workyard.kit.outages import cause, is_outage
from workyard.kit.peers import INSIDE_GATEWAY

_VIEWS = ("uipath", "console")  # The first whose route matches gets the request.


def blueprints(names: Sequence[str]) -> list[Blueprint]:
    wanted = set(PATHS if "all" in names else names)
    if "gateway" in names:
        wanted |= INSIDE_GATEWAY
    return [
        import_module(f"workyard.{schema_of(name)}.service").BLUEPRINT
        for name in PATHS
        if name in wanted
    ]


def gateway() -> hosting.Gateway:
    views = [import_module(f"workyard.{name}.view").open_view for name in _VIEWS]
    return partial(import_module("workyard.gateway.service").open_gateway, views)


def serve(names: Sequence[str], host: str, port: int) -> None:
    config = load(Config)
    logs.configure(config.log_level)
    has_gateway = "gateway" in names or "all" in names
    listener = hosting.listen(host, port)
    hosted = blueprints(names)

    async def until_signalled() -> None:
        stop = asyncio.Event()
        event_loop.on_signals(stop)
        await hosting.host(hosted, gateway() if has_gateway else None, config, listener, stop)

    event_loop.run_fast(until_signalled())


def migrate(names: Sequence[str]) -> None:
    url = load(DatabaseConfig).database_url
    logs.configure()
    for blueprint in blueprints(names):
        try:
            asyncio.run(migrations.migrate(url, blueprint.name, blueprint.migrations))
        except Exception as error:
            if not is_outage(error):
                raise
            detail = f"Cannot use the database of WORKYARD_DATABASE_URL. {cause(error)}"
            raise UnavailableError("database_unavailable", detail) from None
