"""Find and end a server's processes, whichever run started them."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from signal import Signals

import psutil

POLL_SECONDS = 0.02
_CLEAN_STOP_SECONDS = 60
_KILL_SECONDS = 5


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def end_tagged(program: str, tag: str, signal: Signals) -> None:
    """End each `program` with `tag` in its command line, and wait for its children too.

    Unlike a pid on file, a tag cannot come to mean another process, and there is no moment
    at which the process exists without it. psutil checks for a reused pid at each signal.
    """
    tagged = set(_find_tagged(program, tag))
    children: set[psutil.Process] = set()
    for process in tagged:
        with suppress(psutil.NoSuchProcess):
            children.update(process.children(recursive=True))
    family = tagged | children
    # Only the parents are asked: they know in which order their children must stop.
    if not _signal_and_wait(tagged - children, signal, family, _CLEAN_STOP_SECONDS):
        _signal_and_wait(family, Signals.SIGKILL, family, _KILL_SECONDS)


def _find_tagged(program: str, tag: str) -> Iterator[psutil.Process]:
    # Not process_iter(): its cache would show a reused pid as the process that had it before.
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name() == program and tag in " ".join(process.cmdline()):
                yield process


def _signal_and_wait(
    targets: set[psutil.Process], signal: Signals, family: set[psutil.Process], seconds: int
) -> bool:
    # Once a second, because an Erlang VM that is still booting drops the signal.
    for _ in range(seconds):
        for process in targets:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal)
        if wait_for(lambda: all(map(_has_ended, family)), 1):
            return True
    return False


def _has_ended(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        # A zombie whose other threads are still exiting has not closed its ports yet.
        return not process.is_running() or (
            process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        )
    return True
