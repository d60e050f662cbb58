"""`workyard up`: every service and a runner in one process, by default on private servers."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from workyard.cli import event_loop, manifests, serving, up_data
from workyard.cli.up_data import DataDir
from workyard.client import Client
from workyard.console import links
from workyard.contracts.errors import (
    InvalidError,
    NotFoundError,
    UnauthorizedError,
    UnavailableError,
    WorkyardError,
)
from workyard.contracts.values import DEFAULT
from workyard.kit import hosting, logs
from workyard.kit.config import Config, load
from workyard.kit.keys import Caller, Signer
from workyard.runner import service as runner
from workyard.servers import Postgres, RabbitMQ, ServerError, free_port, running
from workyard.servers.ports import LOOPBACK, is_free
from workyard.servers.server import Server

MACHINE = "local"
_SLOTS = 4
_START_SECONDS = 60
_LAST_JOBS_SECONDS = 10


def up(data_dir: Path, port: int | None, default_port: int, manifest: Path | None) -> None:
    if manifest:
        manifests.check_file(manifest)
    # Until the services run, SIGTERM too has to stop the servers that are starting.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        data = stack.enter_context(up_data.claimed(data_dir))
        if port is None:
            usual = int(data.kept.get("port", default_port))
            data.keep(port=str(port := usual if is_free(usual) else free_port()))
        listener = stack.enter_context(hosting.listen(LOOPBACK, port))
        settings = _start_servers(stack, data)
        settings["secret"] = os.environ.get("WORKYARD_SECRET") or data.kept["secret"]
        config = load(Config, **settings)
        logs.configure(config.log_level)
        event_loop.run_fast(_run(config, listener, data, manifest))


def _start_servers(stack: ExitStack, data: DataDir) -> dict[str, str]:
    private: dict[str, Server] = {}
    if not os.environ.get("WORKYARD_DATABASE_URL"):
        private["database_url"] = Postgres(data.path / "postgresql")
    if not os.environ.get("WORKYARD_AMQP_URL"):
        private["amqp_url"] = RabbitMQ(data.path / "rabbitmq")
    if private:
        print(f"Starting private servers in {data.path}", file=sys.stderr)
    try:
        stack.enter_context(running(*private.values()))
    except ServerError as error:
        raise InvalidError("server_failed", str(error)) from None
    return {name: server.url for name, server in private.items()}


async def _run(
    config: Config, listener: socket.socket, data: DataDir, manifest: Path | None
) -> None:
    url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    leave, leave_now, jobs_have_ended, ready = (asyncio.Event() for _ in range(4))
    event_loop.on_signals(leave, leave_now)

    async def beside_the_services() -> None:
        await _first_of(ready, leave, seconds=_START_SECONDS)
        if leave.is_set():
            return
        if not ready.is_set():
            detail = "The services did not start. The log above says what they were waiting for."
            raise UnavailableError("not_started", detail)
        await asyncio.to_thread(_set_up, url, config, data, manifest)
        _announce(url, config, data)
        await _run_jobs(url, data.kept["runner_key"], leave, leave_now)

    try:
        async with asyncio.TaskGroup() as tasks:
            everything = serving.blueprints(["all"])
            tasks.create_task(
                hosting.host(
                    everything, serving.gateway(), config, listener, jobs_have_ended, ready
                )
            )
            await beside_the_services()
            jobs_have_ended.set()
    except* WorkyardError as refusals:
        raise refusals.exceptions[0] from None


async def _first_of(*events: asyncio.Event, seconds: float | None = None) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _set_up(url: str, config: Config, data: DataDir, manifest: Path | None) -> None:
    installer = Caller(role="installer", user="installer", tenant=DEFAULT)
    signer = Signer(config.secret.get_secret_value())
    for role, user in (("admin", "admin"), ("runner", f"{MACHINE} runner")):
        if not _works(url, data.kept.get(f"{role}_key")):
            with Client(url, signer.sign_briefly(installer), folder=DEFAULT) as client:
                made = client.request("POST", "/keys", {"user": user, "role": role})
            data.keep(**{f"{role}_key": made["key"]})
    with Client(url, data.kept["admin_key"], folder=DEFAULT) as admin:
        try:
            admin.request("GET", f"/machines/{MACHINE}")
        except NotFoundError:
            admin.request("PUT", f"/machines/{MACHINE}", {"slots": {"unattended": _SLOTS}})
        if manifest:
            manifests.apply_file(admin, manifest)


def _works(url: str, key: str | None) -> bool:
    with suppress(UnauthorizedError), Client(url, key or "none", folder=DEFAULT) as client:
        return bool(client.request("GET", "/me"))
    return False


def _announce(url: str, config: Config, data: DataDir) -> None:
    data.announce(
        {
            "WORKYARD_URL": url,
            "WORKYARD_KEY": data.kept["admin_key"],
            "WORKYARD_DATABASE_URL": config.database_url,
            "WORKYARD_AMQP_URL": config.amqp_url,
            "WORKYARD_SECRET": config.secret.get_secret_value(),
        }
    )
    print(
        f"\nWorkyard is running at {url}\n"
        f"Open the console with this link, which works once:\n"
        f"    {links.issue(url, data.kept['admin_key'])}\n"
        f"The addresses and an admin key are in {data.path / 'env'}. Ctrl-C stops it.\n",
        file=sys.stderr,
    )


async def _run_jobs(url: str, key: str, leave: asyncio.Event, leave_now: asyncio.Event) -> None:
    """The runner has a thread and a standard loop: uvloop cannot start a job as another user."""
    loop = asyncio.SelectorEventLoop()
    draining, stopping, killing = (asyncio.Event() for _ in range(3))

    def run_runner() -> None:
        logs.name_service("runner")
        with asyncio.Runner(loop_factory=lambda: loop) as own:
            own.run(
                runner.run(
                    url=url,
                    key=key,
                    machine=MACHINE,
                    host=socket.gethostname(),
                    account=None,
                    draining=draining,
                    killing=killing,
                    stopping=stopping,
                )
            )

    def tell(*events: asyncio.Event) -> None:
        with suppress(RuntimeError):  # It has ended by itself.
            for event in events:
                loop.call_soon_threadsafe(event.set)

    ended = asyncio.Event()
    thread = asyncio.create_task(asyncio.to_thread(run_runner))
    thread.add_done_callback(lambda _: ended.set())
    try:
        await _first_of(leave, ended)
        tell(draining, stopping)
        await _first_of(leave_now, ended, seconds=_LAST_JOBS_SECONDS)
    finally:
        tell(killing)
        await thread
