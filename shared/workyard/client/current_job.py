"""The job that this process is running as."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec import Raw

from workyard.contracts.documents import check_document, encode, to_python

terminated = threading.Event()


def stop_requested() -> bool:
    stop_file = os.environ.get("WORKYARD_STOP_FILE")
    return terminated.is_set() or bool(stop_file and Path(stop_file).exists())


def _catch_sigterm() -> bool:
    """A stop only asks, but by default its signal would end the program in the middle of a step."""
    is_free = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if not is_free or threading.current_thread() is not threading.main_thread():
        return False
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    return True


@contextmanager
def stopping_gently() -> Iterator[None]:
    is_job = "WORKYARD_JOB_ID" in os.environ
    if terminated.is_set() and not is_job:
        raise SystemExit  # A program that calls `work` in a loop would otherwise outlive SIGTERM.
    caught = _catch_sigterm()
    try:
        yield
    finally:
        # A job may have more to do after its work, and can still read that it was asked to stop.
        if caught and not is_job:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


class CurrentJob:
    """Outside a job there are no arguments, so that the same program can be run by hand."""

    def __init__(self) -> None:
        job_id, scheduled_at = map(os.environ.get, ("WORKYARD_JOB_ID", "WORKYARD_SCHEDULED_AT"))
        self.id = int(job_id) if job_id else None
        self.queue = os.environ.get("WORKYARD_QUEUE")
        self.trigger = os.environ.get("WORKYARD_TRIGGER")
        self.scheduled_at = datetime.fromisoformat(scheduled_at) if scheduled_at else None
        self._output: Any = {}
        self._assigned = False
        if self.id:
            _catch_sigterm()
            atexit.register(self._save_output_or_fail)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        path = os.environ.get("WORKYARD_ARGUMENTS_FILE")
        return dict(to_python(Path(path).read_bytes())) if path else {}

    @property
    def stop_requested(self) -> bool:
        return stop_requested()

    @property
    def output(self) -> Any:
        """Assign to it, or set fields of it, to return output arguments."""
        return self._output

    @output.setter
    def output(self, value: Any) -> None:
        self._output, self._assigned = value, True
        self._save_output()

    def _save_output_or_fail(self) -> None:
        try:
            self._save_output()
        except Exception as error:
            # An exception at exit would leave the exit code 0, and the job successful.
            print(f"The job's output cannot be stored. {error}", file=sys.stderr, flush=True)
            sys.stdout.flush()
            os._exit(1)

    def _save_output(self) -> None:
        if not (self._assigned or self._output):
            return
        document = Raw(encode(self._output))
        check_document(document, "output")
        if path := os.environ.get("WORKYARD_OUTPUT_FILE"):
            Path(path).write_bytes(document)


@cache
def current_job() -> CurrentJob:
    return CurrentJob()
