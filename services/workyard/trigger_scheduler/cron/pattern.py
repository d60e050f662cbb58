"""The dates and times of day that an expression matches, apart from any time zone."""

from bisect import bisect_left
from calendar import monthrange
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from workyard.trigger_scheduler.cron.days import DayRule, Month

EVERY_YEAR = range(date.min.year, date.max.year + 1)

type DaysFrom = Callable[[int], Iterator[int]]
type Move = Callable[[DaysFrom, int], Iterator[int]]
"""Given the matching days, yields those that fire in their place: in order, from a day on."""


@dataclass(frozen=True, slots=True)
class TimesOfDay:
    """A day's matching times in order, as seconds since midnight.

    There can be 86,400 of them, so positions are computed and no list is kept.
    """

    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.hours) * len(self.minutes) * len(self.seconds)

    def __getitem__(self, position: int) -> int:
        position, second = divmod(position, len(self.seconds))
        hour, minute = divmod(position, len(self.minutes))
        return self.hours[hour] * 3600 + self.minutes[minute] * 60 + self.seconds[second]

    def __contains__(self, time: int) -> bool:
        hour, minute, second = clock_parts(time)
        return hour in self.hours and minute in self.minutes and second in self.seconds

    def count_before(self, time: int) -> int:
        """Return how many times are earlier, which is also the position of the next one."""
        hour, minute, second = clock_parts(time)
        whole_minutes = bisect_left(self.hours, hour) * len(self.minutes)
        odd_seconds = 0
        if hour in self.hours:
            whole_minutes += bisect_left(self.minutes, minute)
            if minute in self.minutes:
                odd_seconds = bisect_left(self.seconds, second)
        return whole_minutes * len(self.seconds) + odd_seconds


@dataclass(frozen=True, slots=True)
class Pattern:
    times: TimesOfDay
    day_rule: DayRule
    months: tuple[int, ...]
    years: Sequence[int]
    fires_on_both_passes: bool
    """Whether a time that the clock shows twice, after going back, fires twice."""
    moved: Move | None = None

    def days_from(self, first: int) -> Iterator[int]:
        """Yield the days that fire, from `first` on. Days are `date` ordinals."""
        return self.moved(self._matching_days, first) if self.moved else self._matching_days(first)

    def _matching_days(self, first: int) -> Iterator[int]:
        if first > date.max.toordinal():
            return
        start = date.fromordinal(max(first, 1))
        for position in range(bisect_left(self.years, start.year), len(self.years)):
            year = self.years[position]
            months_gone = bisect_left(self.months, start.month) if year == start.year else 0
            for month in self.months[months_gone:]:
                eve, shape = _locate_month(year, month)
                days = _picked_days(self.day_rule, shape)
                for day in days[bisect_left(days, first - eve) :]:
                    yield eve + day


def clock_parts(time: int) -> tuple[int, int, int]:
    """Split seconds since midnight into hour, minute and second."""
    return time // 3600, time // 60 % 60, time % 60


@lru_cache(maxsize=1024)
def _locate_month(year: int, month: int) -> tuple[int, Month]:
    """Return the ordinal of the day before the month, and the month's shape."""
    first = date(year, month, 1)
    return first.toordinal() - 1, Month(first.isoweekday() % 7, monthrange(year, month)[1])


@lru_cache(maxsize=8192)
def _picked_days(rule: DayRule, month: Month) -> tuple[int, ...]:
    return tuple(rule.pick(month))
