"""The rules that pick days out of a month. Weekdays run from 0 (Sunday) to 6."""

from dataclasses import dataclass
from typing import NamedTuple

SUNDAY, SATURDAY = 0, 6


class Month(NamedTuple):
    """All that a rule needs to know about a month."""

    first_weekday: int
    length: int

    def weekday(self, day: int) -> int:
        return (self.first_weekday + day - 1) % 7

    def days(self) -> range:
        return range(1, self.length + 1)


@dataclass(frozen=True, slots=True)
class ListedDays:
    """Every day that is listed, by its number or by its weekday."""

    days: tuple[int, ...] = ()
    weekdays: tuple[int, ...] = ()

    def pick(self, month: Month) -> list[int]:
        return [d for d in month.days() if d in self.days or month.weekday(d) in self.weekdays]


@dataclass(frozen=True, slots=True)
class LastDay:
    """`L` and `L-3`."""

    days_before: int

    def pick(self, month: Month) -> list[int]:
        day = month.length - self.days_before
        return [day] if day >= 1 else []


@dataclass(frozen=True, slots=True)
class NearestWeekday:
    """`15W`, `LW` and `L-3W`: the closest Monday to Friday within the same month."""

    target: int | LastDay

    def pick(self, month: Month) -> list[int]:
        targets = self.target.pick(month) if isinstance(self.target, LastDay) else [self.target]
        # Move first and check the length after, as Quartz does: 31W fires on a Friday the 30th.
        moved = (self._off_the_weekend(day, month) for day in targets)
        return [day for day in moved if day <= month.length]

    @staticmethod
    def _off_the_weekend(day: int, month: Month) -> int:
        if month.weekday(day) == SATURDAY:
            return day + 2 if day == 1 else day - 1
        if month.weekday(day) == SUNDAY:
            return day - 2 if day == month.length else day + 1
        return day


@dataclass(frozen=True, slots=True)
class NthWeekday:
    """`6#3`, or `6L` when `nth` is None."""

    weekday: int
    nth: int | None

    def pick(self, month: Month) -> list[int]:
        days = ListedDays(weekdays=(self.weekday,)).pick(month)
        return days[-1:] if self.nth is None else days[self.nth - 1 : self.nth]


type DayRule = ListedDays | LastDay | NearestWeekday | NthWeekday

EVERY_DAY = ListedDays(weekdays=tuple(range(7)))
