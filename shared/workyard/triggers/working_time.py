"""When a calendar lets triggers fire. Nothing here reads a clock or does I/O."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

lazy import holidays

from workyard.contracts.calendars import WEEKDAYS, CalendarSpec, window_seconds
from workyard.contracts.errors import InvalidError
from workyard.contracts.values import DAY

ONE_DAY = timedelta(days=1)
_LAST_DAY = date.max - 7 * ONE_DAY
_LOOK_AHEAD = 31 * ONE_DAY


class Period(NamedTuple):
    """It includes its start and not its end."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class WorkingTime:
    zone: ZoneInfo
    name: str = ""
    dates: frozenset[date] = frozenset()
    weekdays_off: frozenset[int] = frozenset()
    holidays: str | None = None
    windows: tuple[tuple[int, int], ...] = ((0, DAY),)
    """Seconds since midnight, in order and apart."""

    @classmethod
    def of(cls, name: str, calendar: CalendarSpec, zone: ZoneInfo) -> Self:
        days_off = frozenset(WEEKDAYS.index(weekday) for weekday in calendar.weekdays_off)
        windows = _windows(calendar.working_hours or ["00:00-24:00"])
        return cls(
            zone, name, frozenset(calendar.dates or ()), days_off, calendar.holidays, windows
        )

    def day_off(self, day: date) -> str | None:
        """What makes this a non-working day, if it is one."""
        if day in self.dates:
            return "a listed date"
        if day.weekday() in self.weekdays_off:
            return f"a {WEEKDAYS[day.weekday()].title()}"
        return _holidays(self.holidays, day.year).get(day) if self.holidays else None

    def nearest_working_day(self, day: date, step: timedelta) -> date:
        while date.min < day < _LAST_DAY and self.day_off(day):
            day += step
        return day

    def periods(self, moment: datetime) -> Iterator[Period]:
        """What is left of each working day's windows from `moment` on, in order."""
        day = moment.astimezone(self.zone).date()
        while (day := self.nearest_working_day(day, ONE_DAY)) < _LAST_DAY:
            for opens, closes in self.windows:
                start, end = max(moment, self._at(day, opens)), self._at(day, closes)
                if start < end:
                    yield Period(start, end)
                    moment = end
            day += ONE_DAY

    def _at(self, day: date, seconds: int) -> datetime:
        # As for cron: a skipped time comes later by the gap, a repeated one on the first pass.
        wall_clock = datetime.combine(day, time(), self.zone) + timedelta(seconds=seconds)
        return wall_clock.astimezone(UTC)

    def opens_at(self, moment: datetime) -> datetime | None:
        """The first instant of working time, which is `moment` itself if that is one."""
        if not self.name:
            return moment
        return next((period.start for period in self.periods(moment)), None)

    def is_open(self, moment: datetime) -> bool:
        return self.opens_at(moment) == moment

    def open_until(self, moment: datetime) -> datetime | None:
        """When working time next ends, or, if that is more than a month off, when to ask again."""
        end = None
        for period in self.periods(moment):
            if end and (period.start > end or end > moment + _LOOK_AHEAD):
                break
            end = period.end
        return end

    def why_closed(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        if cause := self.day_off(local.date()):
            return f"{local.date()} is a non-working day in calendar {self.name!r} ({cause})"
        return f"{local:%H:%M} is outside the working hours of calendar {self.name!r}"

    def spell(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M:%S} {self.zone.key}"


def _windows(working_hours: list[str]) -> tuple[tuple[int, int], ...]:
    pieces = []
    for start, end in map(window_seconds, working_hours):
        pieces += [(start, end)] if start < end else [(start, DAY), (0, end)]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(pieces):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return tuple(merged)


@lru_cache(maxsize=1024)
def _holidays(place: str, year: int) -> Mapping[date, str]:
    country, _, region = place.partition("-")
    return dict(holidays.country_holidays(country, region or None, year, language="en_US"))


def check_holidays(place: str) -> None:
    country, dash, region = place.partition("-")
    regions = holidays.list_supported_countries(include_aliases=False).get(country)
    if regions is None:
        detail = f"No public holidays are known for {country!r}. Use a code such as FR or DE-BY."
        raise InvalidError("unknown_holidays", detail)
    if dash and region not in regions:
        known = [country, *(f"{country}-{each}" for each in regions if each == each.upper())]
        detail = f"{country} has no region {region!r}. Use one of: {', '.join(known)}."
        raise InvalidError("unknown_holidays", detail)
