"""Running a runner in this process."""

import asyncio
import socket
from functools import partial

from workyard.cli import event_loop, terminal
from workyard.client import environment
from workyard.contracts.errors import WorkyardError
from workyard.kit import logs
from workyard.runner import service
lazy from workyard.runner.kubernetes import service as on_kubernetes
lazy from workyard.runner.kubernetes.cluster import Options

REPLACED = 3
"""The exit code after which a restart would only replace the other runner in its turn."""


def run(machine: str, host: str | None, account: str | None, cluster: Options | None) -> None:
    url, key = environment.required("URL"), environment.required("KEY")
    logs.configure()
    logs.name_service("runner")

    async def until_signalled() -> None:
        draining, killing = asyncio.Event(), asyncio.Event()
        event_loop.on_signals(draining, killing)
        if cluster:
            # A pod's name changes at each restart, and the next runner must be the same host.
            name = host or cluster.namespace
            serve = partial(on_kubernetes.run, cluster, leaving=draining)
        else:
            name = host or socket.gethostname()
            serve = partial(service.run, draining=draining, killing=killing)
        await serve(url=url, key=key, machine=machine, host=name, account=account)

    try:
        # Not uvloop: it cannot start a process as another user.
        asyncio.run(until_signalled())
    except WorkyardError as error:
        if error.code != "runner_replaced":
            raise
        terminal.note(f"Error: {error.detail}")
        raise SystemExit(REPLACED) from None
