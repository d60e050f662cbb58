"""Putting a service together, and running it."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from starlette.exceptions import HTTPException

from workyard.contracts import limits
from workyard.contracts.internal import Thing
from workyard.kit import dead_letter_routes, logs, openapi, outbox, problems, subscriptions
from workyard.kit.access import Admit, AskedByPeer
from workyard.kit.broker import Link
from workyard.kit.loops import Loop
from workyard.kit.metrics import Reading
from workyard.kit.migrations import migrate
from workyard.kit.outages import patiently
from workyard.kit.replies import reply
from workyard.kit.routing import App, internal_router
from workyard.kit.service import Service
from workyard.kit.uses import FindUses

_LAST_FLUSH_SECONDS = 2


@dataclass(frozen=True)
class Blueprint:
    """What is particular to one service."""

    name: str
    migrations: Path | tuple[Path, ...]
    routers: Sequence[APIRouter]
    loops: Sequence[Loop] = ()
    handlers: subscriptions.Handlers = field(default_factory=dict)
    session: Mapping[str, str] = field(default_factory=dict)
    """PostgreSQL settings for its connections."""
    admit: Admit | None = None
    """A further check of each caller."""
    replay: dead_letter_routes.Replay | None = None
    uses: FindUses | None = None
    readings: Sequence[Reading] = ()


def build_app(blueprint: Blueprint, service: Service) -> FastAPI:
    app = App(
        title="Workyard",
        version=version("workyard"),
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=limits.MESSAGE_BYTES,
        exception_handlers={HTTPException: problems.handle},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    app.state.admit = blueprint.admit
    document = cache(lambda: openapi.describe(app))
    internal = internal_router(blueprint.name)

    @internal.get("/openapi.json")
    async def describe(_service: AskedByPeer) -> Response:
        return reply(document())

    if find_uses := blueprint.uses:

        @internal.post("/uses")
        async def list_uses(_service: AskedByPeer, thing: Thing) -> Response:
            return reply(await find_uses(service, thing))

    routers = [*blueprint.routers, internal]
    if blueprint.handlers:
        routers.append(dead_letter_routes.router(blueprint.handlers, blueprint.replay))
    for router in routers:
        app.router.routes += router.routes
    return app


async def run(blueprint: Blueprint, service: Service) -> None:
    """Run until cancelled. Whatever is down at the start is waited for."""
    logs.name_service(service.name)
    url = service.config.database_url
    link = Link(service.config.amqp_url, f"{service.name} events")
    await service.db.open()
    try:
        await patiently("migrations", lambda: migrate(url, service.name, blueprint.migrations))
        service.migrated.set()
        await patiently("directory", service.directory.load)
        await service.declare_topology(each.name for each in service.directory.tenants.values())

        work: dict[str, Coroutine[Any, Any, None]] = {
            "wake-ups": service.wakeups.connect_replicas(url, service.name),
            "directory": service.directory.follow(lambda: service.stopping),
            "outbox": outbox.relay(service, link),
            **{loop.__name__: loop(service) for loop in blueprint.loops},
        }
        if blueprint.handlers:
            work["events"] = subscriptions.listen(service, blueprint.handlers)
        async with asyncio.TaskGroup() as tasks:
            for name, coroutine in work.items():
                tasks.create_task(coroutine, name=f"{service.name} {name}")
            service.ready.set()
            service.log.info("service.ready")
    finally:
        if service.ready.is_set():
            # Whatever this leaves in the outbox goes out with the next replica's sweep.
            with suppress(Exception):
                await asyncio.wait_for(outbox.flush(service, link), _LAST_FLUSH_SECONDS)
        await link.close()
        service.db.close()
