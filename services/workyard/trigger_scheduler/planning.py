"""Planning the next fire anew, after a trigger or its calendar has changed."""

from functools import cache

from asyncpg import Record

from workyard.trigger_scheduler.firing import schedules, store, take_turns
from workyard.trigger_scheduler.schedule import JUST
from workyard.trigger_scheduler.turns import Position, Turn, earliest, position_after
from workyard.triggers.kind import DUE, Moment


async def restart(moment: Moment, old: Record | None, new: Record) -> None:
    """Count from now. A tick that fell due a moment ago still gets its fire, as it was defined."""
    first = old and earliest(old["next_fire_at"], old["next_skip_at"])
    if old and first and first <= moment.now and not moment.service.config.hold:
        await take_turns(moment, [old], last=True)
    position = Position()
    if new["enabled"]:
        position = position_after((await schedules(moment.db, [new]))(new), moment.now)
    await moment.db.execute(
        "UPDATE time_trigger SET next_fire_at = $2, next_skip_at = $3, catch_up_for = $4, "
        "due_at = $5, covered_until = $6 WHERE id = $1",
        *(new["id"], *position, earliest(*position), moment.now),
    )


async def follow_calendar(moment: Moment, triggers: list[Record]) -> None:
    """Plan again after a calendar's edit, keeping the ticks that are due and what is owed."""
    schedule_of, plan = await schedules(moment.db, triggers), cache(position_after)
    turns = {}
    for trigger in triggers:
        tick, owed = trigger["next_fire_at"], trigger["catch_up_for"]
        after = tick - JUST if tick and tick <= moment.now else moment.now
        position = plan(schedule_of(trigger), after)._replace(catch_up_for=owed)
        turns[trigger["id"]] = Turn(position, earliest(*position))
    await store(moment, turns)
    moment.change.wake(DUE)
