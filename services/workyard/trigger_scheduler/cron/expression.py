"""A parsed expression and the questions it answers."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from workyard.trigger_scheduler.cron.describing import describe_pattern
from workyard.trigger_scheduler.cron.firing import first_fire_after, tally_fires
from workyard.trigger_scheduler.cron.parsing import parse_pattern
from workyard.trigger_scheduler.cron.pattern import Move, Pattern


@dataclass(frozen=True, slots=True)
class Cron:
    """A valid expression, made by `parse`. It takes aware datetimes and returns them in UTC."""

    text: str
    _pattern: Pattern = field(repr=False, compare=False)

    def next_after(
        self, after: datetime, zone: ZoneInfo, moved: Move | None = None
    ) -> datetime | None:
        """Return the first fire strictly after `after`, or None if there are no more."""
        return first_fire_after(self._on_days(moved), after, zone)

    def span(
        self, after: datetime, until: datetime, zone: ZoneInfo, moved: Move | None = None
    ) -> tuple[int, datetime | None]:
        """Return how many fires lie in (after, until], and the last of them.

        The cost grows with the number of days, not with the number of fires.
        """
        return tally_fires(self._on_days(moved), after, until, zone)

    def _on_days(self, moved: Move | None) -> Pattern:
        return replace(self._pattern, moved=moved) if moved else self._pattern

    def describe(self) -> str:
        """Return one English sentence that says when the expression fires."""
        return describe_pattern(self._pattern)


@lru_cache(maxsize=4096)
def parse(text: str) -> Cron:
    """Read Quartz cron (6 or 7 fields) or Unix cron (5 fields or a macro), or raise CronError."""
    return Cron(text, parse_pattern(text))
