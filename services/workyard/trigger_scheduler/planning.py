"""Planning the next fire anew, after a trigger or its calendar has changed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from asyncpg import Record

from workyard.trigger_scheduler import misfires, moves
from workyard.trigger_scheduler.firing import schedules, store, take_turns
from workyard.trigger_scheduler.schedule import JUST, Schedule
from workyard.trigger_scheduler.turns import Position, Turn, earliest, position_after
from workyard.triggers.kind import DUE, Moment

_BY_CALENDAR = "An edit of the calendar moved the run to a time that had passed."
_BY_TRIGGER = "An edit of the trigger left no time for a run that its calendar had moved."


async def restart(moment: Moment, old: Record | None, new: Record) -> None:
    """Count from now. A tick that fell due a moment ago still gets its fire, as it was defined."""
    first = old and earliest(old["next_fire_at"], old["next_skip_at"])
    if old and first and first <= moment.now and not moment.service.config.hold:
        await take_turns(moment, [old], last=True)
    schedule_of = await schedules(moment.db, [old, new] if old else [new])
    served, stranded = _carried(moment, old, new, schedule_of)
    if stranded:
        await misfires.report(moment, [(new, stranded)], _BY_TRIGGER, "Run it now if it is needed.")
    position = Position()
    if new["enabled"]:
        position = position_after(replace(schedule_of(new), served=served), moment.now)
    await moment.db.execute(
        "UPDATE time_trigger SET next_fire_at = $2, next_skip_at = $3, catch_up_for = $4, "
        "due_at = $5, covered_until = $6, served = $7 WHERE id = $1",
        *(new["id"], *position, earliest(*position), moment.now, list(served)),
    )


def _carried(
    moment: Moment, old: Record | None, new: Record, schedule_of: Callable[[Record], Schedule]
) -> moves.Carried:
    after = schedule_of(new)
    if old is None or (old["on_non_working_day"] == "skip" and not old["served"]):
        return moves.afresh(after, moment.now)
    before = schedule_of(old)
    if old["enabled"] and new["enabled"]:
        return moves.after_trigger_edit(before, after, old["updated_at"], moment.now)
    served = before.served
    if old["enabled"]:
        served = moves.history(before, old["updated_at"], moment.now)
    return moves.afresh(after, moment.now, served if moves.same_ticks(before, after) else ())


async def follow_calendar(
    moment: Moment, triggers: list[Record], before: Callable[[Record], Schedule]
) -> None:
    """Plan again after a calendar's edit, keeping the ticks that are due and what is owed."""
    schedule_of, plan = await schedules(moment.db, triggers), cache(position_after)
    turns, marks, misses = {}, [], []
    for trigger in triggers:
        tick, owed = trigger["next_fire_at"], trigger["catch_up_for"]
        after = tick - JUST if tick and tick <= moment.now else moment.now
        schedule, stranded = schedule_of(trigger), None
        if schedule.on_non_working_day != "skip":
            since = trigger["updated_at"]
            served, stranded = moves.after_calendar_edit(before(trigger), schedule, since, after)
            schedule = replace(schedule, served=served)
            marks.append((trigger["id"], list(served)))
        if stranded:
            misses.append((trigger, stranded))
            owed = stranded.last if trigger["on_misfire"] == "run_once" else owed
        position = plan(schedule, after)._replace(catch_up_for=owed)
        turns[trigger["id"]] = Turn(position, earliest(*position))
    await moment.db.executemany("UPDATE time_trigger SET served = $2 WHERE id = $1", marks)
    await misfires.report(moment, misses, _BY_CALENDAR)
    await store(moment, turns)
    moment.change.wake(DUE)
