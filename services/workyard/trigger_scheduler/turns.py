"""What a time trigger does when it is due. Nothing here reads a clock or does I/O."""

from datetime import datetime, timedelta
from typing import NamedTuple

from workyard.trigger_scheduler.schedule import Schedule

_TICKS_PER_TURN = 100
UNANSWERED_FIRES = 3
"""One lost message holds nothing up, and an absent job-allocator finds no pile of fires."""


class Position(NamedTuple):
    next_fire_at: datetime | None = None
    next_skip_at: datetime | None = None
    catch_up_for: datetime | None = None


class Missed(NamedTuple):
    first: datetime
    last: datetime
    ticks: int

    def __or__(self, other: Missed) -> Missed:
        return Missed(
            min(self.first, other.first), max(self.last, other.last), self.ticks + other.ticks
        )


class Turn(NamedTuple):
    position: Position
    due_at: datetime | None
    ticks: tuple[datetime, ...] = ()
    missed: Missed | None = None
    ruled_out: datetime | None = None
    catch_up_for: datetime | None = None


def position_after(schedule: Schedule, moment: datetime) -> Position:
    return Position(schedule.next_after(moment), schedule.ruled_out_after(moment))


def earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def take_turn(
    schedule: Schedule,
    position: Position,
    now: datetime,
    grace: timedelta,
    *,
    catches_up: bool,
    unanswered: int,
) -> Turn:
    """`unanswered` counts the trigger's fires that have expired without an outcome."""
    tick, skip, owed = position
    ruled_out, skip = (skip, None) if skip and skip <= now else (None, skip)

    missed = None
    if tick and tick <= now - grace:
        count, last = schedule.span(tick, now - grace)
        missed = Missed(tick, last or tick, count or 1)
        tick, skip, _ = position_after(schedule, missed.last)
        owed = missed.last if catches_up else owed

    holding_back = unanswered >= UNANSWERED_FIRES
    ticks: list[datetime] = []
    while tick and tick <= now and not holding_back and len(ticks) < _TICKS_PER_TURN:
        ticks.append(tick)
        tick, skip, _ = position_after(schedule, tick)

    if schedule.ends_at and schedule.ends_at <= now:
        owed = None
    # Unanswered fires may prove to be missed too, and all of them get one catch-up together.
    catch_up_at = schedule.working_time.opens_at(now) if owed and not unanswered else None
    catch_up_for, owed = (owed, None) if catch_up_at == now else (None, owed)

    due_at = earliest(tick + grace if tick and holding_back else tick, skip, owed and catch_up_at)
    return Turn(Position(tick, skip, owed), due_at, tuple(ticks), missed, ruled_out, catch_up_for)
