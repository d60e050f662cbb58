"""The instants at which a pattern fires in a time zone.

Around a clock change, wall-clock order is not the order of events, even across midnight. But no
zone is a whole day off UTC, so looking one day to either side finds every fire.
"""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from workyard.trigger_scheduler.cron.pattern import Pattern
from workyard.trigger_scheduler.cron.wall_clock import (
    DAY,
    FIRST_INSTANT,
    LAST_INSTANT,
    Stretch,
    stretches_of,
    to_datetime,
    to_instant,
)


def first_fire_after(pattern: Pattern, after: datetime, zone: ZoneInfo) -> datetime | None:
    start, earliest = _instant_after(after), LAST_INSTANT + 1
    for day in pattern.days_from(start // DAY - 1):
        if (day - 1) * DAY >= earliest:
            break
        for stretch, positions in _fires_of_day(pattern, day, zone, start, stop=earliest):
            earliest = min(earliest, stretch.origin + pattern.times[positions[0]])
    return to_datetime(earliest) if earliest <= LAST_INSTANT else None


def tally_fires(
    pattern: Pattern, after: datetime, until: datetime, zone: ZoneInfo
) -> tuple[int, datetime | None]:
    start, stop = _instant_after(after), min(_instant_after(until), LAST_INSTANT + 1)
    count, latest = 0, start
    for day in pattern.days_from(start // DAY - 1):
        if (day - 1) * DAY >= stop:
            break
        for stretch, positions in _fires_of_day(pattern, day, zone, start, stop):
            count += len(positions)
            if stretch.delay:
                count -= _count_collisions(pattern, day, positions, stretch.delay)
            latest = max(latest, stretch.origin + pattern.times[positions[-1]])
    return count, to_datetime(latest) if count else None


def _instant_after(moment: datetime) -> int:
    return max(to_instant(moment) + 1, FIRST_INSTANT)


def _fires_of_day(
    pattern: Pattern, day: int, zone: ZoneInfo, start: int, stop: int
) -> Iterator[tuple[Stretch, range]]:
    """Yield the stretches that fire in [start, stop), with the fires' places in `pattern.times`."""
    for stretch in stretches_of(day, zone):
        if stretch.second_pass and not pattern.fires_on_both_passes:
            continue
        low = max(stretch.start, start - stretch.origin)
        high = min(stretch.stop, stop - stretch.origin)
        if low < high:
            positions = range(pattern.times.count_before(low), pattern.times.count_before(high))
            if positions:
                yield stretch, positions


def _count_collisions(pattern: Pattern, day: int, positions: range, delay: int) -> int:
    """Count the skipped times that land on a time which fires anyway: the two are one fire."""
    # A gap late in the evening pushes its times past midnight.
    fires_next_day = next(pattern.days_from(day + 1), None) == day + 1
    landings = (pattern.times[position] + delay for position in positions)
    return sum(time % DAY in pattern.times for time in landings if time < DAY or fires_next_day)
