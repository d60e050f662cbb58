"""Running some services in one process, behind one port."""

import asyncio
import gc
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, suppress
from typing import NamedTuple, override

import uvicorn
from starlette.types import ASGIApp

from workyard.contracts.errors import InvalidError
from workyard.kit import lifecycle, logs
from workyard.kit.config import Config
from workyard.kit.front import Front
from workyard.kit.keys import Signer
from workyard.kit.lifecycle import Blueprint
from workyard.kit.peers import Peers
from workyard.kit.service import Service

_LAST_REQUESTS_SECONDS = 15
_KEEP_ALIVE_SECONDS = 75  # Longer than clients and load balancers keep an idle connection.
_UNREAD_MILLISECONDS = 60_000
_OPEN_FILES = 65_536
_ALLOCATIONS_PER_COLLECTION = 50_000


class Extras(NamedTuple):
    """What a gateway adds: an app for each service that runs elsewhere, and its own pages."""

    apps: dict[str, ASGIApp]
    pages: ASGIApp


type Gateway = Callable[[Config, Peers], AbstractAsyncContextManager[Extras]]


class _Server(uvicorn.Server):
    @override
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command decides what a signal means.


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        detail = f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        raise InvalidError("cannot_listen", detail) from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Drops a client that has stopped reading.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_MILLISECONDS)
    if sys.platform != "win32":
        # Each long poll is an open file, and the usual soft limit is 1,024.
        import resource

        least, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(least, min(most, _OPEN_FILES)), most))
    return listener


def _own_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _set_when_ready(ready: asyncio.Event, services: Iterable[Service]) -> None:
    for service in services:
        await service.ready.wait()
    ready.set()


async def host(
    blueprints: Sequence[Blueprint],
    gateway: Gateway | None,
    config: Config,
    listener: socket.socket,
    stop: asyncio.Event,
    ready: asyncio.Event | None = None,
) -> None:
    """Serve until `stop` is set, then finish the requests that are under way."""
    signer = Signer(
        config.secret.get_secret_value(),
        [secret.get_secret_value() for secret in config.accepted_secrets],
    )
    peers = Peers(config, signer, _own_url(listener), [each.name for each in blueprints])
    services = {
        each.name: Service(each.name, config, signer, peers, each.session) for each in blueprints
    }
    apps: dict[str, ASGIApp] = {
        each.name: lifecycle.build_app(each, services[each.name]) for each in blueprints
    }
    readings = {each.name: each.readings for each in blueprints}
    logs.name_service("gateway" if gateway else blueprints[0].name)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(peers.close)
        pages = None
        if gateway:
            remote, pages = await stack.enter_async_context(gateway(config, peers))
            apps = remote | apps
        server = _Server(
            uvicorn.Config(
                Front(list(services.values()), apps, pages, readings),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                backlog=4096,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_lame_duck=int(config.drain_delay),
                timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
            )
        )
        # What start-up has made lives for ever, so collections need not look at it.
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        try:
            async with asyncio.TaskGroup() as tasks:
                serving = tasks.create_task(server.serve([listener]), name="http")
                for each in blueprints:
                    tasks.create_task(lifecycle.run(each, services[each.name]), name=each.name)
                if ready:
                    tasks.create_task(_set_when_ready(ready, services.values()))
                await stop.wait()
                for service in services.values():
                    service.begin_to_stop()
                server.should_exit = True
                await serving
                tasks.cancel()
        except* InvalidError as refusals:
            raise refusals.exceptions[0] from None
