"""A small process between the runner and each job, so that no job outlives its runner.

Its stdin brings one line of JSON (`Launch`), then `STOP` or `KILL`. The end of stdin means that
the runner is gone. Its stderr is the job's log, and on stdout it leaves one `Report`.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypedDict

import psutil

from workyard.runner.local import host_os

STOP = b"stop\n"
KILL = b"kill\n"

_SWEEP_SECONDS = 5  # A process that is stuck in the kernel, or is another user's, may never go.
_SWEEP_PAUSE_SECONDS = 0.005
_SURVIVORS_PAUSE_SECONDS = 0.1


class Launch(TypedDict):
    command: list[str]
    cwd: str | None
    env: dict[str, str]
    user: host_os.OtherUser | None
    folder: str
    stop_file: str


class Report(TypedDict, total=False):
    exit_code: int
    failure: str


class _StartError(Exception):
    pass


def main() -> NoReturn:
    host_os.become_supervisor()
    launch: Launch = json.loads(sys.stdin.buffer.readline())
    runner_gone = threading.Event()
    try:
        report = Report(exit_code=_supervise(launch, runner_gone))
    except _StartError as error:
        report = Report(failure=str(error))
    try:
        print(json.dumps(report), flush=True)
    except OSError:
        runner_gone.set()
    if runner_gone.is_set():
        shutil.rmtree(launch["folder"], ignore_errors=True)
    os._exit(0)  # An orderly exit would trip over the thread that is still reading stdin.


def _supervise(launch: Launch, runner_gone: threading.Event) -> int:
    job = _start(launch)
    stopping, killing = threading.Event(), threading.Event()
    try:
        with suppress(psutil.NoSuchProcess):
            # Unlike Popen, psutil signals a process without reaping it behind `wait_for`'s back.
            program, stop_file = psutil.Process(job.pid), Path(launch["stop_file"])
            arguments = (program, stop_file, stopping, killing, runner_gone)
            threading.Thread(target=_obey, args=arguments, name="orders", daemon=True).start()
        exit_code = host_os.wait_for(job)
        if stopping.is_set():
            _stop_survivors(killing)
        return exit_code
    finally:
        _sweep()


def _start(launch: Launch) -> subprocess.Popen[bytes]:
    program = launch["command"][0]
    user = host_os.OtherUser(*launch["user"]) if launch["user"] else None
    if cwd := launch["cwd"]:
        try:
            os.chdir(cwd)
        except OSError as error:
            reason = f"The working directory {cwd!r} cannot be used: {error.strerror}."
            raise _StartError(reason) from None
    try:
        return subprocess.Popen(
            launch["command"],
            env=launch["env"],
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            stderr=sys.stderr,
            **host_os.start_options(program, launch["env"], user),
        )
    except OSError as error:
        # A folder on PATH that this user cannot enter makes a missing program look forbidden.
        is_missing = os.sep not in program and not shutil.which(
            program, os.F_OK, launch["env"].get("PATH")
        )
        if is_missing or isinstance(error, FileNotFoundError):
            raise _StartError(
                f"The program {program!r} was not found on the runner's host."
            ) from None
        raise _StartError(f"The program {program!r} cannot be run: {error.strerror}.") from None


def _obey(
    job: psutil.Process,
    stop_file: Path,
    stopping: threading.Event,
    killing: threading.Event,
    runner_gone: threading.Event,
) -> None:
    while (order := sys.stdin.buffer.readline()) == STOP:
        stopping.set()
        with suppress(OSError):
            stop_file.touch(exist_ok=False)  # Exclusive, so that it follows no link.
        with suppress(psutil.Error):
            host_os.ask_to_stop(job)
    if order != KILL:
        runner_gone.set()
    killing.set()
    host_os.kill_job_processes(os.getpid())


def _stop_survivors(killing: threading.Event) -> None:
    """SIGTERM ends a wrapper script at once, while the worker behind it is still at an item.

    A process is told only when its parent is gone: that worker's own children are part of the item.
    """
    told: set[psutil.Process] = set()
    while not killing.is_set():
        host_os.reap_orphans()
        if not (survivors := host_os.job_processes(os.getpid())):
            return
        for process in survivors - told:
            with suppress(psutil.Error):
                if process.parent() not in survivors:
                    told.add(process)
                    host_os.ask_to_stop(process)
        killing.wait(_SURVIVORS_PAUSE_SECONDS)


def _sweep() -> None:
    """Kill until nothing is left: a process can fork between being listed and being killed."""
    deadline = time.monotonic() + _SWEEP_SECONDS
    while host_os.kill_job_processes(os.getpid()) and time.monotonic() < deadline:
        time.sleep(_SWEEP_PAUSE_SECONDS)
        host_os.reap_orphans()


if __name__ == "__main__":
    main()
