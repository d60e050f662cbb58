"""Waiting longer after each fire that comes to nothing. Nothing here reads a clock or does I/O."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from workyard.contracts.internal import JobResults
from workyard.contracts.jobs import FinalState

type Verdict = Literal["good", "bad", "neither"]

_DOUBLINGS = 64


def judge(state: FinalState, results: JobResults, ready: int) -> Verdict:
    """What the end of a job says about starting another."""
    if state == "faulted":
        return "bad"
    if results.had_result:
        return "good" if state == "successful" else "neither"
    return "bad" if ready and not results.found_nothing else "neither"


class Backoff(NamedTuple):
    setbacks: int = 0
    wait_until: datetime | None = None
    retried: bool = False
    """It has fired since the last setback."""
    setback: str | None = None

    def waits_at(self, now: datetime) -> bool:
        return self.wait_until is not None and self.wait_until > now


@dataclass(frozen=True)
class Waits:
    first: float
    longest: float

    def _until(self, setbacks: int, now: datetime) -> datetime:
        seconds = min(self.first * 2 ** min(setbacks - 1, _DOUBLINGS), self.longest)
        return now + timedelta(seconds=seconds)

    def after_setback(self, backoff: Backoff, setback: str, now: datetime) -> Backoff:
        """However many of one fire's jobs go wrong, the wait doubles once."""
        setbacks = backoff.setbacks + (backoff.retried or not backoff.setbacks)
        return Backoff(setbacks, self._until(setbacks, now), False, setback)

    def after_fire(self, backoff: Backoff, now: datetime) -> Backoff:
        """The wait starts at once: a job can be gone before its end is heard of."""
        if not backoff.setbacks:
            return backoff
        return backoff._replace(wait_until=self._until(backoff.setbacks, now), retried=True)
