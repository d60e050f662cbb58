"""A pattern in English.

The words come from the values that match, never from the text: minutes `*/25` are 0, 25 and 50,
which is not "every 25 minutes".
"""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from workyard.trigger_scheduler.cron.days import (
    DayRule,
    LastDay,
    ListedDays,
    NearestWeekday,
    NthWeekday,
)
from workyard.trigger_scheduler.cron.fields import MONTH_NAMES, WEEKDAY_NAMES
from workyard.trigger_scheduler.cron.pattern import EVERY_YEAR, Pattern, TimesOfDay, clock_parts

_LONGEST_PLAIN_LIST = 6
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def describe_pattern(pattern: Pattern) -> str:
    clauses = [_times(pattern.times), _days(pattern.day_rule)]
    if len(pattern.months) < len(MONTH_NAMES):
        clauses.append(f"in {_runs(pattern.months, lambda month: MONTH_NAMES[month - 1])}")
    if pattern.years != EVERY_YEAR:
        clauses.append(f"in {_numbers(pattern.years)}")
    sentence = ", ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _times(times: TimesOfDay) -> str:
    if len(times) <= _LONGEST_PLAIN_LIST:
        return f"at {_join([_clock(times[position]) for position in range(len(times))])}"

    all_minutes = len(times.minutes) == 60
    if times.seconds == (0,):
        rhythm = _rhythm("minute", times.minutes)
        words = rhythm or f"at {_counted('minute', times.minutes)}"
    else:
        rhythm = _rhythm("second", times.seconds)
        words = rhythm or f"at {_counted('second', times.seconds)}"
        if not all_minutes:
            words += f" {'during' if rhythm else 'of'} {_counted('minute', times.minutes)}"
        elif not rhythm:
            words += " of every minute"
    fills_the_hour = all_minutes or (times.seconds == (0,) and rhythm is not None)

    if len(times.hours) == 24:
        return words if fills_the_hour else f"{words} of every hour"
    if _step(times.hours) == 1 or (len(times.hours) == 1 and fills_the_hour):
        bounds = f"from {_clock(times[0])} to {_clock(times[len(times) - 1])}"
        return f"{words} {bounds}" if fills_the_hour else f"{words} of every hour {bounds}"
    return f"{words} {'during' if fills_the_hour else 'of'} {_counted('hour', times.hours)}"


def _rhythm(unit: str, values: Sequence[int]) -> str | None:
    """Say "every 5 minutes" only if that starts at 0 and also holds from 55 round to 0."""
    step = _step([*values, 60])
    if values[0] != 0 or len(values) == 1 or step is None:
        return None
    return f"every {unit}" if step == 1 else f"every {step} {unit}s"


def _days(rule: DayRule) -> str:
    match rule:
        case ListedDays(days, weekdays):
            if len(days) == 31 or len(weekdays) == 7:
                return "every day"
            by_number = [f"on {_counted('day', days)} of the month"] if days else []
            by_name = [f"on {_runs(weekdays, WEEKDAY_NAMES.__getitem__)}"] if weekdays else []
            return " and also ".join(by_number + by_name)
        case LastDay():
            return f"on {_single_day(rule)}"
        case NearestWeekday(LastDay(0)):
            return "on the last weekday of the month"
        case NearestWeekday(target):
            words = f"on the weekday nearest {_single_day(target)}"
            if isinstance(target, int) and target > 28:
                words += f" (or on Friday the {target - 1}th if that ends the month)"
            return words
        case NthWeekday(weekday, nth):
            which = "last" if nth is None else _ORDINALS[nth - 1]
            return f"on the {which} {WEEKDAY_NAMES[weekday]} of the month"


def _single_day(day: int | LastDay) -> str:
    match day:
        case int():
            return f"day {day} of the month"
        case LastDay(0):
            return "the last day of the month"
        case LastDay(1):
            return "the day before the last day of the month"
        case LastDay(days_before):
            return f"the day {days_before} days before the last day of the month"


def _clock(time: int) -> str:
    hour, minute, second = clock_parts(time)
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if second else "")


def _counted(unit: str, values: Sequence[int]) -> str:
    return f"{unit}{'s' if len(values) > 1 else ''} {_numbers(values)}"


def _numbers(values: Sequence[int]) -> str:
    step = _step(values)
    if step and step > 1 and len(values) > _LONGEST_PLAIN_LIST:
        return f"{values[0]} to {values[-1]} in steps of {step}"
    return _runs(values, str)


def _step(values: Sequence[int]) -> int | None:
    """Return the distance between neighbours, if it is always the same."""
    steps = {later - earlier for earlier, later in pairwise(values)}
    return steps.pop() if len(steps) == 1 else None


def _runs(values: Sequence[int], name: Callable[[int], str]) -> str:
    """List the values, with three or more in a row shortened to "first to last"."""
    items = []
    for _, run in groupby(enumerate(values), key=lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in run]
        items += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return _join(items)


def _join(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
