"""Checking what a fire or a start asks for, before any job is made. No I/O."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Raw

from workyard.contracts import documents, limits
from workyard.contracts.errors import InvalidError
from workyard.contracts.jobs import JobOptions
from workyard.contracts.triggers import Outcome
from workyard.job_allocator.fleet import Fleet, Need, Place
from workyard.kit.changes import About


class Runnable(NamedTuple):
    """What a launch needs to know of a process."""

    id: int
    folder_id: int
    name: str
    name_key: str
    runtime: str
    priority: int
    arguments: Raw

    @classmethod
    def columns(cls) -> str:
        return ", ".join(cls._fields)


class Plan(NamedTuple):
    process: Runnable
    options: JobOptions
    arguments: Raw
    """Laid over the process's defaults."""
    signatures: list[tuple[Place, bytes]]
    """Each target, with a digest that is equal for jobs that would do the same work."""


@dataclass(kw_only=True, slots=True)
class Launch:
    about: About
    plan: Plan | None = None
    counts: tuple[int, ...] = ()
    """How many jobs to create for each of the plan's targets."""
    outcome: Outcome = "launched"
    reason: str | None = None
    fire_id: int | None = None
    trigger_id: int | None = None
    trigger: str | None = None
    queue: str | None = None
    scheduled_at: datetime | None = None
    request: str | None = None
    request_digest: bytes | None = None
    restart_of: int | None = None


def plan(process: Runnable, options: JobOptions, arguments: Raw, count: int, fleet: Fleet) -> Plan:
    pairs = options.target.pairs or [options.target]
    if count * len(pairs) > limits.JOBS_PER_LAUNCH:
        raise InvalidError(
            "too_many_jobs",
            f"This would create {count * len(pairs):,} jobs, and the limit for one fire or start "
            f"is {limits.JOBS_PER_LAUNCH:,}. Lower the count, or name fewer pairs.",
        )
    if process.arguments != documents.EMPTY_OBJECT:
        arguments = documents.merge(process.arguments, arguments)
    documents.check_document(arguments, "arguments")
    work = documents.digest(arguments)
    places = (
        fleet.place(Need(process.folder_id, process.runtime, pair.machine, pair.account))
        for pair in pairs
    )
    signatures = [(place, _signature(process, work, place)) for place in places]
    return Plan(process, options, arguments, signatures)


def _signature(process: Runnable, work: bytes, place: Place) -> bytes:
    text = b"%d %d %d %b" % (process.id, place.machine_id, place.account_id, work)
    return blake2b(text, digest_size=16).digest()
