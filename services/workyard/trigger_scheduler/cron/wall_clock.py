"""How a local day lies on the UTC time line, clock changes included.

Instants and wall-clock times are whole seconds, counted so that day `n` (a `date` ordinal) starts
at `n * DAY`. Unlike datetimes, these neither overflow nor lose track of a repeated hour.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY = 86_400
_SECOND = timedelta(seconds=1)
_START_OF_DAY_ONE = datetime.min.replace(tzinfo=UTC)


class Stretch(NamedTuple):
    """The times of day from `start` up to `stop`. Each happens at the instant `origin + time`."""

    start: int
    stop: int
    origin: int
    delay: int = 0
    """If the clock skips these times, the length of the gap: they happen that much later."""
    second_pass: bool = False


def to_instant(moment: datetime) -> int:
    """Drop any fraction of a second. A naive datetime raises TypeError."""
    return (moment - _START_OF_DAY_ONE) // _SECOND + DAY


def to_datetime(instant: int) -> datetime:
    return _START_OF_DAY_ONE + _SECOND * (instant - DAY)


FIRST_INSTANT = to_instant(_START_OF_DAY_ONE)
LAST_INSTANT = to_instant(datetime.max.replace(tzinfo=UTC))


@lru_cache(maxsize=4096)
def stretches_of(day: int, zone: ZoneInfo) -> tuple[Stretch, ...]:
    """Cut a local day at the edges of its gap or repeated hour. Most days stay in one piece."""
    midnight = datetime.fromordinal(day)

    def offsets(time: int) -> tuple[int, int]:
        """The UTC offsets before and after a clock change at this time; equal without one."""
        wall = midnight + _SECOND * time
        return _offset(zone, wall), _offset(zone, wall.replace(fold=1))

    def end_of_stretch(start: int) -> int:
        # No zone changes its clock and changes it back within a day, so equal ends mean no change.
        at_start = offsets(start)
        if offsets(DAY - 1) == at_start:
            return DAY
        return bisect_left(range(DAY), True, lo=start, key=lambda time: offsets(time) != at_start)

    edges = [0]
    while edges[-1] < DAY:
        edges.append(end_of_stretch(edges[-1]))

    stretches = []
    for start, stop in pairwise(edges):
        old, new = offsets(start)
        stretches.append(Stretch(start, stop, day * DAY - old, delay=max(0, new - old)))
        if new < old:
            stretches.append(Stretch(start, stop, day * DAY - new, second_pass=True))
    return tuple(stretches)


def _offset(zone: ZoneInfo, wall: datetime) -> int:
    offset = zone.utcoffset(wall)
    assert offset is not None
    return offset // _SECOND
