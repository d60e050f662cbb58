"""Where the marks of the throughput chart go. Lengths are percentages of the plot."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

MINUTES = 60


class Column(NamedTuple):
    minute: datetime
    added: int
    successful: int
    failed: int


class Throughput(NamedTuple):
    columns: list[Column]
    top: int
    """The count at the top of the axis."""

    def height(self, count: int) -> float:
        return round(100 * count / self.top, 2)


def _round_up(count: int) -> int:
    """To a round number whose half is whole."""
    power = 10 ** (len(str(count)) - 1)
    return int(next(step * power for step in (2, 4, 6, 8, 10) if step * power >= count))


def throughput(queues: Iterable[Any]) -> Throughput:
    """Stack the queues' counts, and give the quiet minutes their place."""
    stacked: Counter[tuple[datetime, str]] = Counter()
    for counts in [*queue["per_minute"] for queue in queues]:
        for series in Column._fields[1:]:
            stacked[datetime.fromisoformat(counts["minute"]), series] += counts[series]
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    minutes = [now - timedelta(minutes=ago) for ago in reversed(range(MINUTES))]
    columns = [Column(m, *(stacked[m, series] for series in Column._fields[1:])) for m in minutes]
    highest = max(max(each.added, each.successful + each.failed) for each in columns)
    return Throughput(columns, _round_up(highest))
