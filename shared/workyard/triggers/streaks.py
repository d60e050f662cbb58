"""When a trigger that keeps failing disables itself."""

from datetime import datetime, timedelta
from typing import NamedTuple

from workyard.contracts.triggers import Outcome


class Streak(NamedTuple):
    failures: int
    """In a row, up to now."""
    last_success: datetime | None

    def after(self, outcome: Outcome, now: datetime) -> Streak:
        match outcome:
            case "launched":
                return Streak(0, now)
            case "skipped":
                return Streak(0, self.last_success)
            case "failed":
                return Streak(self.failures + 1, self.last_success)
            case "misfired":
                return self

    def is_hopeless(self, limit: int, failing_for: float, now: datetime) -> bool:
        """A trigger that worked lately is given time, however often it has failed since."""
        cutoff = now - timedelta(seconds=failing_for)
        return self.failures >= limit and (self.last_success is None or self.last_success <= cutoff)
