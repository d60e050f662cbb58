"""What the poll loop and a way of running jobs know of each other."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from msgspec import Raw

from workyard.contracts.documents import NULL
from workyard.contracts.jobs import FinalState
from workyard.contracts.runners import Assignment
from workyard.runner.job_log import JobLog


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
"""Runs a job to its end. Nothing of the job is left afterwards, even if it is cancelled."""
