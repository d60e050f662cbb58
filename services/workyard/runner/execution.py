"""What the poll loop and a way of running jobs know of each other."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec import Raw

from workyard.contracts.documents import NULL
from workyard.contracts.jobs import FinalState
from workyard.contracts.runners import Assignment
from workyard.runner.job_log import JobLog

_SIGNAL_NAMES = frozendict({member.value: member.name for member in signal.Signals})


class Ticket(NamedTuple):
    """Which job it is."""

    id: int
    folder: str
    process: str
    traceparent: str

    @classmethod
    def of(cls, assignment: Assignment) -> Ticket:
        return cls(assignment.id, assignment.folder, assignment.process, assignment.traceparent)


@dataclass(frozen=True)
class Controls:
    """The orders that a job got while it ran."""

    stop: asyncio.Event = field(default_factory=asyncio.Event)
    kill: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True)
class Outcome:
    state: FinalState
    reason: str | None = None
    exit_code: int | None = None
    output: Raw = field(default_factory=lambda: NULL)


class JobError(Exception):
    """Faults one job. The message is its reason, so it never quotes a value."""


type Execute = Callable[[Assignment, Controls, JobLog], Awaitable[Outcome]]
"""Runs a job to its end. Without a `Keeper` nothing of it is left, even if this is cancelled."""

type Run = Callable[[Controls, JobLog], Awaitable[Outcome]]


class Keeper(Protocol):
    """A place where jobs outlive their runner."""

    async def left_behind(self) -> list[tuple[Ticket, Run]]:
        """An earlier runner's jobs, and how to follow each to its end."""

    async def finish_starts(self) -> None:
        """Return once the next runner would find every job that was given to this one."""

    async def remove(self, job_id: int) -> None:
        """Its end has been acknowledged."""


def outcome_of_exit(exit_code: int, *, was_stopped: bool, output: Raw = NULL) -> Outcome:
    if exit_code == 0:
        return Outcome("successful", None, exit_code, output)
    if was_stopped:
        return Outcome("stopped", f"It was asked to stop and {_how(exit_code)}.", exit_code, output)
    return Outcome("faulted", f"The program {_how(exit_code)}.", exit_code, output)


def _how(exit_code: int) -> str:
    if exit_code > 0:
        return f"exited with code {exit_code}"
    return f"was ended by signal {_SIGNAL_NAMES.get(-exit_code, -exit_code)}"
