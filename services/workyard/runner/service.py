"""The runner's entry point."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from workyard.client.transport import Transport
from workyard.runner.allocator import Allocator
from workyard.runner.local.execute import run_locally
from workyard.runner.polling import Runner

_REPLY_SECONDS = 20  # A connection that has gone silent must be given up well within `lost_after`.


@asynccontextmanager
async def connect(
    url: str, key: str, machine: str, host: str, account: str | None
) -> AsyncIterator[Allocator]:
    transport = Transport(url, key, patience=0, reply_seconds=_REPLY_SECONDS)
    try:
        yield Allocator(transport, machine=machine, host=host, account=account)
    finally:
        await transport.close()


async def run(
    *,
    url: str,
    key: str,
    machine: str,
    host: str,
    account: str | None,
    draining: asyncio.Event,
    killing: asyncio.Event,
    stopping: asyncio.Event | None = None,
) -> None:
    """Run the machine's jobs on this host.

    `draining` lets the running jobs finish and `killing` does not; after either, this returns.
    `stopping` also asks them to stop.
    A refusal that waiting cannot heal is raised, once the jobs are ended.
    """
    async with connect(url, key, machine, host, account) as allocator:
        execute = partial(run_locally, url=allocator.url, runner_key=key)
        await Runner(allocator, execute, draining=draining, killing=killing).run(stopping)
