"""The timer for `disable_at` and for the end of working time."""

from datetime import datetime
from functools import cache

from asyncpg import Record

from workyard.contracts.events import WorkingTimeEnded
from workyard.kit.database import columns
from workyard.kit.service import Service
from workyard.triggers import calendars, editing
from workyard.triggers.kind import DEADLINES, Kind, Moment, about
from workyard.triggers.working_time import WorkingTime

WATCHED = (
    "id, tenant_id, folder_id, name, time_zone, calendar_key, stop_outside_working_time, "
    "working_until"
)
_AT_ONCE = 200


async def meet(kind: Kind, service: Service) -> float | None:
    """Act on the deadlines that have come, and return the seconds until the next."""
    seconds: float | None = await service.db.fetchval(
        f"""
        SELECT extract(epoch FROM least(
            (SELECT min(disable_at) FROM {kind.table} WHERE enabled),
            (SELECT min(working_until) FROM {kind.table})) - clock_timestamp())::float8
        """
    )
    if seconds is None or seconds > 0:
        return seconds
    async with service.change() as change:
        due = await change.db.fetch(
            f"""
            SELECT {WATCHED}, disable_at FROM {kind.table}
            WHERE (enabled AND disable_at <= now()) OR working_until <= now()
            LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
            """,
            _AT_ONCE,
        )
        moment = await Moment.of(service, change)
        await _watch_working_time(kind, moment, [row for row in due if row["working_until"]])
        for row in due:
            if row["disable_at"] and row["disable_at"] <= moment.now:
                reason = "Its disable_at has come."
                await editing.disable_itself(kind, moment, row["id"], reason, alert=False)
    return 0


async def follow_calendar(
    kind: Kind, moment: Moment, triggers: list[Record], before: calendars.Calendars
) -> None:
    """An edit can itself end working time. `before` has the calendar as it was until then."""
    if watching := [trigger for trigger in triggers if trigger["stop_outside_working_time"]]:
        await _watch_working_time(kind, moment, watching, before)
        moment.change.wake(DEADLINES)


async def _watch_working_time(
    kind: Kind, moment: Moment, triggers: list[Record], before: calendars.Calendars | None = None
) -> None:
    """Stop the jobs of triggers whose working time has ended, and note when it next will."""
    calendar_of = await calendars.of_triggers(moment.db, triggers)
    open_until = cache(WorkingTime.open_until)
    planned = []
    for trigger in triggers:
        working_time = calendar_of(trigger)
        if working_time and (at := _ended_at(trigger, working_time, before, moment.now)):
            moment.change.emit(about(trigger), WorkingTimeEnded(trigger["id"], at))
            moment.change.log("working_time.ended", about(trigger), trigger=trigger["name"])
        watched = working_time if trigger["stop_outside_working_time"] else None
        planned.append((trigger["id"], watched and open_until(watched, moment.now)))
    await moment.db.execute(
        f"""
        UPDATE {kind.table} AS trigger SET working_until = planned.until
        FROM unnest($1::bigint[], $2::timestamptz[]) AS planned (id, until)
        WHERE trigger.id = planned.id
        """,
        *columns(planned, 2),
    )


def _ended_at(
    trigger: Record, working_time: WorkingTime, before: calendars.Calendars | None, now: datetime
) -> datetime | None:
    until: datetime | None = trigger["working_until"]
    earlier = before and before(trigger)
    if earlier and earlier.is_open(now) and not working_time.is_open(now):
        return now
    return until if until and until <= now and not working_time.is_open(until) else None
