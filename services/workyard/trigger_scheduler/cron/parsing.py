"""From text to a pattern: the two dialects and their special day forms."""

import re
from copy import replace

from workyard.trigger_scheduler.cron import fields
from workyard.trigger_scheduler.cron.days import (
    EVERY_DAY,
    SATURDAY,
    DayRule,
    LastDay,
    ListedDays,
    NearestWeekday,
    NthWeekday,
)
from workyard.trigger_scheduler.cron.fields import CronError
from workyard.trigger_scheduler.cron.pattern import EVERY_YEAR, Pattern, TimesOfDay

_MAX_LENGTH = 1000
_MACROS = frozendict(
    {
        "@hourly": "0 * * * *",
        "@daily": "0 0 * * *",
        "@midnight": "0 0 * * *",
        "@weekly": "0 0 * * 0",
        "@monthly": "0 0 1 * *",
        "@yearly": "0 0 1 1 *",
        "@annually": "0 0 1 1 *",
    }
)
_UNRESTRICTED = ("*", "?")


def parse_pattern(text: str) -> Pattern:
    if len(text) > _MAX_LENGTH:
        raise CronError(
            f"The expression has {len(text)} characters: use at most {_MAX_LENGTH}, "
            "with ranges and steps in place of long lists."
        )
    parts = _expand_macro(text.strip()).upper().split()
    match len(parts):
        case 5:
            return _unix_pattern(*parts)
        case 6 | 7:
            return _quartz_pattern(*parts)
    raise CronError(
        f"A cron expression has 5, 6 or 7 fields, but {text!r} has {len(parts)}. "
        "Quartz cron is 'second minute hour day-of-month month day-of-week [year]'; "
        "Unix cron has no second and no year."
    )


def _expand_macro(text: str) -> str:
    if not text.startswith("@"):
        return text
    if text.lower() not in _MACROS:
        raise CronError(f"There is no macro {text!r}: use one of {', '.join(_MACROS)}.")
    return _MACROS[text.lower()]


def _unix_pattern(minute: str, hour: str, day: str, month: str, weekday: str) -> Pattern:
    minutes, hours = fields.UNIX_MINUTE.values(minute), fields.UNIX_HOUR.values(hour)
    days = () if day == "*" else fields.UNIX_DAY.values(day)
    weekdays = () if weekday == "*" else fields.UNIX_WEEKDAY.values(weekday)
    pattern = Pattern(
        times=TimesOfDay(hours, minutes, seconds=(0,)),
        day_rule=ListedDays(days, weekdays) if days or weekdays else EVERY_DAY,
        months=fields.UNIX_MONTH.values(month),
        years=EVERY_YEAR,
        fires_on_both_passes=_is_interval(minute + hour),
    )
    _check_can_fire(pattern, day, weekday, month)
    return pattern


def _quartz_pattern(
    second: str, minute: str, hour: str, day: str, month: str, weekday: str, year: str = "*"
) -> Pattern:
    pattern = Pattern(
        times=TimesOfDay(
            seconds=fields.SECOND.values(second),
            minutes=fields.MINUTE.values(minute),
            hours=fields.HOUR.values(hour),
        ),
        day_rule=_quartz_day_rule(day, weekday),
        months=fields.MONTH.values(month),
        years=EVERY_YEAR if year == "*" else fields.YEAR.values(year),
        fires_on_both_passes=_is_interval(second + minute + hour),
    )
    _check_can_fire(pattern, day, weekday, month, year)
    return pattern


def _is_interval(time_fields: str) -> bool:
    return any(mark in time_fields for mark in "*/-")


def _quartz_day_rule(day: str, weekday: str) -> DayRule:
    by_day = None if day in _UNRESTRICTED else _day_of_month_rule(day)
    by_weekday = None if weekday in _UNRESTRICTED else _day_of_week_rule(weekday)
    if by_day and by_weekday:
        raise CronError(
            f"The day-of-month field {day!r} and the day-of-week field {weekday!r} "
            "cannot both restrict the day: put ? in one of them."
        )
    return by_day or by_weekday or EVERY_DAY


def _day_of_month_rule(text: str) -> DayRule:
    if match := re.fullmatch("L(?:-([0-9]+))?(W?)", text):
        last = LastDay(days_before=int(match[1] or 0))
        if last.days_before > 30:
            raise fields.DAY.error(text, "count back 0 to 30 days from L")
        return NearestWeekday(last) if match[2] else last
    if match := re.fullmatch("([0-9]+)W", text):
        return NearestWeekday(fields.DAY.value(match[1]))
    return ListedDays(days=fields.DAY.values(text))


def _day_of_week_rule(text: str) -> DayRule:
    if text == "L":
        return ListedDays(weekdays=(SATURDAY,))
    if match := re.fullmatch(f"({fields.VALUE})(?:L|#([0-9]+))", text):
        nth = int(match[2]) if match[2] else None
        if nth is not None and not 1 <= nth <= 5:
            raise fields.WEEKDAY.error(text, "put 1 to 5 after #")
        return NthWeekday(fields.WEEKDAY.value(match[1]) - 1, nth)
    return ListedDays(weekdays=tuple(value - 1 for value in fields.WEEKDAY.values(text)))


def _check_can_fire(pattern: Pattern, day: str, weekday: str, month: str, year: str = "*") -> None:
    # Any 28 years without a skipped leap day hold every calendar there is.
    years = range(2000, 2028) if year == "*" else pattern.years
    if next(replace(pattern, years=years).days_from(1), None) is None:
        days = f"day-of-week {weekday!r}" if day in _UNRESTRICTED else f"day-of-month {day!r}"
        of_year = "" if year == "*" else f" of year {year!r}"
        raise CronError(
            f"The expression can never fire: there is no {days} in month {month!r}{of_year}. "
            "Choose a day that the month has; L in Quartz cron is always its last."
        )
