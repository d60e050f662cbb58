"""A cron expression under a calendar. Nothing here reads a clock or does I/O."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial

from workyard.contracts.triggers import OnNonWorkingDay
from workyard.trigger_scheduler.cron import Cron, DaysFrom
from workyard.triggers.working_time import ONE_DAY, WorkingTime

JUST = timedelta(microseconds=1)

# Sundays at nine, with Sundays off, never fire. The search for the next fire must end somewhere.
_CLOSED_STRETCHES = 1000
_YEARS = 30

type Served = tuple[datetime, ...]
"""Unmoved wall-clock times. Each covers its day and all earlier ones, up to its time of day.

One instant would not do: by noon on Monday the weekend's morning ticks have run, and its evening
ticks have not.
"""


@dataclass(frozen=True)
class Schedule:
    cron: Cron
    working_time: WorkingTime
    on_non_working_day: OnNonWorkingDay = "skip"
    ends_at: datetime | None = None
    served: Served = ()
    """Ticks that had their turn before the last edit, wherever the calendar puts them now."""

    def next_after(self, after: datetime) -> datetime | None:
        last_year = None
        for _ in range(_CLOSED_STRETCHES):
            tick = self._before_the_end(
                self.cron.next_after(after, self.working_time.zone, self._move)
            )
            if tick is None or tick.year > (last_year := last_year or tick.year + _YEARS):
                break
            if served_until := self._served_until(tick):
                after = served_until
                continue
            opens = self.working_time.opens_at(tick)
            if opens in (tick, None):
                return opens
            after = opens - JUST
        return None

    def span(self, first: datetime, until: datetime) -> tuple[int, datetime | None]:
        """How many fires lie from `first` to `until`, both included, and the last of them."""
        until = min(until, self.ends_at - JUST) if self.ends_at else until
        total, last = 0, None
        for start, end in self.working_time.periods(first):
            if start > until:
                break
            unserved = self.next_after(start - JUST) if self.served else start
            if unserved is None or unserved >= end:
                continue
            count, latest = self.cron.span(
                unserved - JUST, min(end - JUST, until), self.working_time.zone, self._move
            )
            total, last = total + count, latest or last
        return total, last

    def ruled_out_after(self, after: datetime) -> datetime | None:
        """The expression's next tick, if the calendar rules it out."""
        if not self.working_time.name:
            return None
        tick = self._before_the_end(self.cron.next_after(after, self.working_time.zone))
        return None if tick is None or self.working_time.is_open(tick) else tick

    def why_ruled_out(self, tick: datetime) -> str:
        reason = self.working_time.why_closed(tick)
        day = tick.astimezone(self.working_time.zone).date()
        if self._move and self.working_time.day_off(day):
            return f"{reason}, so this run belongs to {self.working_day(day)}."
        return f"{reason}."

    def _served_until(self, fire: datetime) -> datetime | None:
        """If all ticks that land on this fire are served: until when on its day that holds."""
        zone = self.working_time.zone
        local = fire.astimezone(zone)
        for mark in sorted(self.served, reverse=True):
            until = datetime.combine(local.date(), mark.time(), zone).astimezone(UTC)
            if fire <= until:
                later_days = partial(self._days_after, mark.toordinal())
                return (
                    None if self.cron.next_after(fire - JUST, zone, later_days) == fire else until
                )
        return None

    def _days_after(self, last: int, days_from: DaysFrom, first: int) -> Iterator[int]:
        return self._moved_days(lambda start: days_from(max(start, last + 1)), first)

    def _before_the_end(self, tick: datetime | None) -> datetime | None:
        return None if tick and self.ends_at and tick >= self.ends_at else tick

    @property
    def _move(self) -> Callable[[DaysFrom, int], Iterator[int]] | None:
        return None if self.on_non_working_day == "skip" else self._moved_days

    def working_day(self, day: date) -> date:
        """The day to which that day's ticks move."""
        if self.on_non_working_day == "skip":
            return day
        step = ONE_DAY if self.on_non_working_day == "next" else -ONE_DAY
        return self.working_time.nearest_working_day(day, step)

    def _moved_days(self, days_from: DaysFrom, first: int) -> Iterator[int]:
        start = first
        if self.on_non_working_day == "next":
            # The days off just before `first` still have their runs ahead.
            eve = date.fromordinal(max(first - 1, 1))
            start = self.working_time.nearest_working_day(eve, -ONE_DAY).toordinal() + 1
        for day in days_from(start):
            moved = self.working_day(date.fromordinal(day)).toordinal()
            if moved >= first:
                yield moved
                first = moved + 1
