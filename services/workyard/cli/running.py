"""Running a runner in this process."""

import asyncio
import socket

from workyard.cli import event_loop
from workyard.client import environment
from workyard.kit import logs
from workyard.runner import service


def run(machine: str, host: str | None, account: str | None) -> None:
    url, key = environment.required("URL"), environment.required("KEY")
    logs.configure()
    logs.name_service("runner")

    async def until_signalled() -> None:
        draining, killing = asyncio.Event(), asyncio.Event()
        event_loop.on_signals(draining, killing)
        await service.run(
            url=url,
            key=key,
            machine=machine,
            host=host or socket.gethostname(),
            account=account,
            draining=draining,
            killing=killing,
        )

    # Not uvloop: it cannot start a process as another user.
    asyncio.run(until_signalled())
