"""The days that an iCalendar file's events cover."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import takewhile

from dateutil.rrule import rrulestr  # type: ignore[import-untyped]
from icalendar import Calendar, Event, vRecur

from workyard.contracts.errors import InvalidError
from workyard.files.options import DateOptions
from workyard.files.refusals import quoted

_HORIZON_YEARS = 10
_MOST_DAYS = 100_000
_FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_LINE_END = re.compile(r"(?<![ \t])[ \t]*(?:\r\n?|\n)")
_EXPORT_AGAIN = "Correct it, or export the calendar again."


def default_horizon(today: date) -> date:
    return date(today.year + _HORIZON_YEARS, 12, 31)


def event_days(text: str, options: DateOptions) -> set[date]:
    zone = options.time_zone
    horizon = options.horizon or default_horizon(datetime.now(zone).date())
    events = _events(text)
    # An event with a RECURRENCE-ID moves or cancels one occurrence of the series with its UID.
    replaced: defaultdict[str, list[date]] = defaultdict(list)
    days: set[date] = set()
    counted = 0
    for event in sorted(events, key=lambda event: "RECURRENCE-ID" not in event):
        try:
            _check(event)
            is_replacement = "RECURRENCE-ID" in event
            if is_replacement:
                replaced[event.uid].append(event.decoded("RECURRENCE-ID"))
            if str(event.get("STATUS", "")).upper() == "CANCELLED":
                continue
            skipped = [] if is_replacement else replaced[event.uid]
            for start, end in _occurrences(event, skipped, zone, horizon):
                first, count = _days_covered(start, end, zone)
                counted += count
                if counted > _MOST_DAYS:
                    raise ValueError(f"the events cover more than {_MOST_DAYS:,} days, the limit")
                days.update(first + timedelta(days=n) for n in range(count))
        except (ValueError, TypeError, OverflowError) as error:
            title = quoted(str(event.get("SUMMARY", event.uid)))
            detail = f"Event {title}: {str(error).rstrip('.')}. {_EXPORT_AGAIN}"
            raise InvalidError("invalid_event", detail) from None
    return days


def _events(text: str) -> list[Event]:
    try:
        calendars = Calendar.from_ical(_LINE_END.sub("\n", text.strip()), multiple=True)
    except (ValueError, AttributeError) as error:  # The latter for a VALUE with a comma.
        detail = f"The file is not valid iCalendar: {error}. {_EXPORT_AGAIN}"
        raise InvalidError("invalid_icalendar", detail) from None
    if not text.rstrip().upper().endswith("END:VCALENDAR"):
        detail = f"The file does not end with END:VCALENDAR, so it is incomplete. {_EXPORT_AGAIN}"
        raise InvalidError("invalid_icalendar", detail)
    return [
        event
        for calendar in calendars
        if str(calendar.get("METHOD", "")).upper() != "CANCEL"
        for event in calendar.walk("VEVENT")
        if isinstance(event, Event)
    ]


def _check(event: Event) -> None:
    for name, problem in event.errors:
        if name in (None, "DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE"):
            raise ValueError(f"{name or 'a line'} cannot be read ({problem})")
    if "EXRULE" in event or "RANGE" in getattr(event.get("RECURRENCE-ID"), "params", ()):
        raise ValueError("EXRULE and RANGE are not supported")
    zone_name = getattr(event.get("DTSTART"), "params", {}).get("TZID")
    if zone_name and isinstance(event.start, datetime) and event.start.tzinfo is None:
        raise ValueError(f"the time zone {quoted(zone_name)} is unknown")


def _occurrences(
    event: Event, replaced: list[date], zone: tzinfo, horizon: date
) -> Iterator[tuple[datetime, datetime]]:
    start = _instant(event.start, zone)
    own_zone = start.tzinfo or zone
    length = _instant(event.end, zone) - start
    if length < timedelta():
        raise ValueError("it ends before it starts")
    skipped = {
        _instant(moment, own_zone) if _is_timed(moment) and _is_timed(event.start) else _day(moment)
        for moment in [*event.exdates, *replaced]
    }

    def periods() -> Iterator[tuple[datetime, date | None]]:
        yield start, None
        yield from ((_instant(first, own_zone), last) for first, last in event.rdates)
        for rule in event.rrules:
            yield from ((first, None) for first in _repeats(rule, start, horizon))

    for first, last in periods():
        if first not in skipped and first.date() not in skipped:
            yield first, _instant(last, own_zone) if last else first + length


def _repeats(rule: vRecur, start: datetime, horizon: date) -> Iterator[datetime]:
    if not set(rule.get("FREQ", ["none"])) <= set(_FREQUENCIES):
        raise ValueError(f"an RRULE's FREQ must be one of {', '.join(_FREQUENCIES)}")
    if min(rule.get("INTERVAL", [1])) < 1:
        raise ValueError("an RRULE's INTERVAL must be 1 or more")
    # dateutil refuses an UNTIL of another type than the start, which real files often have.
    until = min(rule.get("UNTIL", [horizon]))
    if not _is_timed(until):
        until = datetime.combine(until, time.max)
    last = _instant(until, start.tzinfo)
    open_ended = vRecur({name: value for name, value in rule.items() if name != "UNTIL"})
    starts = rrulestr(open_ended.to_ical().decode(), dtstart=start)  # type: ignore[no-untyped-call]
    return takewhile(lambda first: first <= last and first.date() <= horizon, starts)


def _days_covered(start: datetime, end: datetime, zone: tzinfo) -> tuple[date, int]:
    """The first day and the number of days. The end itself is not part of an event."""
    first = start.astimezone(zone).date()
    last = (end - timedelta(microseconds=1)).astimezone(zone).date()
    return first, max((last - first).days + 1, 1)


def _is_timed(moment: date) -> bool:
    return isinstance(moment, datetime)


def _day(moment: date) -> date:
    return moment.date() if isinstance(moment, datetime) else moment


def _instant(moment: date, zone: tzinfo | None) -> datetime:
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time(), zone)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
