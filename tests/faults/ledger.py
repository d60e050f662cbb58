"""What the clients were told, and what Workyard has stored. The checker compares the two."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

PLANS = frozendict(
    succeed="successful", refuse="failed", stumble="successful", postpone="successful"
)
"""What a payload can ask of its handler, and the status that must come of it."""


@dataclass
class Ledger:
    sent: dict = field(default_factory=dict)  # serial: plan
    acknowledged: dict = field(default_factory=dict)  # serial: item id, or None from the broker
    claims: list = field(default_factory=list)  # (item id, claim)
    runs: list = field(default_factory=list)  # (item id, claim)
    results: list = field(default_factory=list)  # (item id, claim, status, output)
    job_starts: list = field(default_factory=list)
    heard: defaultdict = field(default_factory=lambda: defaultdict(set))  # event: ids
    poison: set = field(default_factory=set)  # message ids that must become dead letters
    planned_faults: set = field(default_factory=set)
    faults: Counter = field(default_factory=Counter)
    healing: list = field(default_factory=list)  # (what had happened, seconds, what never resumed)
    crashes: list = field(default_factory=list)  # processes that ended, or failed, by themselves


class Attempt(NamedTuple):
    id: int
    queue: str
    serial: int
    plan: str
    retry_of: int | None
    status: str
    claim: str | None
    output: object
    error_type: str | None
    was_abandoned: bool
    late_status: str | None
    started_at: float | None
    ended_at: float | None
    moves: list  # (from, to), in order
    postponed_claims: list


class Fire(NamedTuple):
    id: int
    tick: int | None  # None unless a schedule caused it
    outcome: str | None
    jobs: int
    last_missed: int | None = None
    missed: int | None = None


class Job(NamedTuple):
    id: int
    fire_id: int
    trigger: str
    host: str | None
    state: str
    created_at: float
    started_at: float | None
    ended_at: float | None


@dataclass
class Stored:
    attempts: list
    fires: list
    ticks: range  # every instant at which the time trigger was due
    jobs: list
    statistics: dict  # queue: its numbers
    outboxes: dict  # service: rows
    dead_letters: set  # message ids
