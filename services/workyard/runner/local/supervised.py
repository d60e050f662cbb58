"""The runner's side of a job's supervisor."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from typing import cast, override

from workyard.runner.execution import Controls, JobError
from workyard.runner.job_log import JobLog
from workyard.runner.local import host_os, supervisor
from workyard.runner.local.environment import ordinary_variables

_STDIN, _STDOUT = 0, 1
_KILL_SECONDS = 8  # Longer than the supervisor's own sweep.
_LAST_READ_SECONDS = 1  # A process that escaped can hold the log's pipe open for ever.


class _Pipes(asyncio.SubprocessProtocol):
    def __init__(self, log: JobLog) -> None:
        self._log = log
        self.report = b""
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()

    @override
    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT:
            self.report += data
        else:
            self._log.write(data)

    @override
    def process_exited(self) -> None:
        self.exited.set()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_supervised(
    launch: supervisor.Launch, controls: Controls, log: JobLog, *, task_name: str
) -> int:
    """Run a command to its end and return its exit code, which is negative for a signal."""
    process, pipes = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Pipes(log),
        *(sys.executable, "-P", "-m", supervisor.__name__),
        env=_supervisor_environment(),
        **host_os.DETACHED,
    )
    orders = cast(asyncio.WriteTransport, process.get_pipe_transport(_STDIN))
    try:
        orders.write(json.dumps(launch).encode() + b"\n")
        async with asyncio.TaskGroup() as watch:

            async def pass_on_stop() -> None:
                await controls.stop.wait()
                orders.write(supervisor.STOP)

            async def leave_on(event: asyncio.Event) -> None:
                await event.wait()
                watch.cancel()

            watch.create_task(pass_on_stop(), name=f"{task_name}-stop")
            watch.create_task(leave_on(controls.kill), name=f"{task_name}-kill")
            await leave_on(pipes.exited)
    finally:
        await _end(process, orders, pipes)
    return _exit_code(pipes.report)


async def _end(
    process: asyncio.SubprocessTransport, orders: asyncio.WriteTransport, pipes: _Pipes
) -> None:
    try:
        await _kill(process, orders, pipes)
    except asyncio.CancelledError:
        # Closing now would kill the supervisor in the middle of its sweep.
        await _kill(process, orders, pipes)
        raise
    finally:
        process.close()


async def _kill(
    process: asyncio.SubprocessTransport, orders: asyncio.WriteTransport, pipes: _Pipes
) -> None:
    if not pipes.exited.is_set():
        orders.write(supervisor.KILL)
    with suppress(TimeoutError):
        await asyncio.wait_for(pipes.exited.wait(), _KILL_SECONDS)
    if process.get_returncode() != 0:
        host_os.kill_job_processes(process.get_pid())  # The supervisor was killed, or hangs.
    with suppress(TimeoutError):
        await asyncio.wait_for(pipes.closed.wait(), _LAST_READ_SECONDS)


def _supervisor_environment() -> dict[str, str]:
    """Enough to import what the runner imports, and none of its secrets."""
    python = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    return ordinary_variables(os.environ) | python | {"PYTHONPATH": os.pathsep.join(sys.path)}


def _exit_code(text: bytes) -> int:
    try:
        report: supervisor.Report = json.loads(text)
    except ValueError:
        raise JobError("The process that supervised the job ended unexpectedly.") from None
    if "failure" in report:
        raise JobError(report["failure"])
    return report["exit_code"]
