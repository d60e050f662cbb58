"""Firing the triggers that are due, many in one transaction."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache

from asyncpg import Record

from workyard.contracts import limits
from workyard.contracts.events import TriggerFired
from workyard.kit.database import Reader, columns
from workyard.kit.service import Service
from workyard.trigger_scheduler import cron, misfires
from workyard.trigger_scheduler.schedule import Schedule
from workyard.trigger_scheduler.turns import Position, Turn, take_turn
from workyard.triggers import calendars, fires, upkeep
from workyard.triggers.kind import Moment

PLANNED_BY = (
    "id, tenant_id, folder_id, name, enabled, cron, time_zone, calendar_key, on_non_working_day, "
    "disable_at, next_fire_at, next_skip_at, catch_up_for, served, on_misfire"
)
_TRIGGERS = 2500
_BYTES = 8 * limits.MIB
_AFTER_A_FAULT = timedelta(minutes=1)
_LEAST_TIME_TO_CATCH_UP = timedelta(seconds=1)  # With a tiny grace it would be resent for ever.


async def fire_due_triggers(service: Service) -> float | None:
    if service.config.hold:
        return None
    seconds = await upkeep.seconds_until_due(service, "time_trigger")
    if seconds is None or seconds > 0:
        return seconds
    async with service.change() as change:
        due = await change.db.fetch(
            f"""
            WITH due AS MATERIALIZED (
                SELECT {PLANNED_BY}, process, options, options_bytes, count, strategy
                FROM time_trigger WHERE due_at <= now()
                ORDER BY due_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
            )
            SELECT * FROM (
                SELECT *, sum(options_bytes) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM due
            ) AS sized WHERE bytes - options_bytes < $2
            """,
            *(_TRIGGERS, _BYTES),
        )
        if due:
            await take_turns(await Moment.of(service, change), due)
    return 0


async def schedules(db: Reader, triggers: Sequence[Record]) -> Callable[[Record], Schedule]:
    calendar_of = await calendars.of_triggers(db, triggers)

    def schedule_of(trigger: Record) -> Schedule:
        working_time = calendar_of(trigger)
        assert working_time, "a foreign key keeps the calendar"
        expression = cron.parse(trigger["cron"])
        policy, served = trigger["on_non_working_day"], tuple(trigger["served"])
        return Schedule(expression, working_time, policy, trigger["disable_at"], served)

    return schedule_of


async def count_unanswered(db: Reader, ids: list[int], now: datetime) -> dict[int, int]:
    rows = await db.fetch(
        "SELECT trigger_id, count(*) FROM fire "
        "WHERE trigger_id = ANY ($1) AND outcome IS NULL AND expires_at <= $2 GROUP BY trigger_id",
        *(ids, now),
    )
    return {row["trigger_id"]: row["count"] for row in rows}


def event_for(
    moment: Moment, trigger: Record, tick: datetime, expires_at: datetime
) -> TriggerFired:
    settings = moment.service.directory.tenants[trigger["tenant_id"]].settings
    return fires.event_for(
        trigger,
        kind="time",
        scheduled_at=tick,
        count=trigger["count"],
        strategy=trigger["strategy"] or settings.job_count_strategy,
        expires_at=expires_at,
    )


async def take_turns(moment: Moment, triggers: list[Record], *, last: bool = False) -> None:
    """On its `last` turn before an edit a trigger holds nothing back, and makes nothing up."""
    schedule_of = await schedules(moment.db, triggers)
    ids = [trigger["id"] for trigger in triggers]
    unanswered = {} if last else await count_unanswered(moment.db, ids, moment.now)
    decide = cache(take_turn)  # Triggers that are due together mostly share their schedule.
    drafts, notes, misses, turns = [], [], [], {}
    for trigger in triggers:
        tenant = await moment.service.directory.tenant(trigger["tenant_id"])
        grace = timedelta(seconds=tenant.settings.misfire_grace)
        position = Position(*(trigger[column] for column in Position._fields))
        try:
            turn = turns[trigger["id"]] = decide(
                schedule := schedule_of(trigger),
                position._replace(catch_up_for=None) if last else position,
                moment.now,
                grace,
                catches_up=trigger["on_misfire"] == "run_once" and not last,
                unanswered=unanswered.get(trigger["id"], 0),
            )
        except Exception as error:
            # One trigger, say in a zone that an upgrade has dropped, must not stop all the others.
            moment.service.log.error("trigger.broken", trigger_id=trigger["id"], exc_info=error)
            turns[trigger["id"]] = Turn(position, moment.now + _AFTER_A_FAULT)
            continue
        if turn.missed:
            misses.append((trigger, turn.missed))
        if turn.ruled_out:
            reason = schedule.why_ruled_out(turn.ruled_out)
            notes.append(fires.Note(trigger, "schedule", turn.ruled_out, "skipped", reason))
        if turn.catch_up_for:
            expires_at = moment.now + max(grace, _LEAST_TIME_TO_CATCH_UP)
            event = event_for(moment, trigger, turn.catch_up_for, expires_at)
            drafts.append(fires.Draft(trigger, "catch_up", event))
        for tick in turn.ticks:
            event = event_for(moment, trigger, tick, tick + grace)
            drafts.append(fires.Draft(trigger, "schedule", event))
    await misfires.record(moment, misses)
    await fires.note(moment, notes)
    await fires.send(moment, drafts)
    await store(moment, turns)


async def store(moment: Moment, turns: dict[int, Turn]) -> None:
    rows = [
        (key, *each.position, each.due_at, bool(each.catch_up_for)) for key, each in turns.items()
    ]
    await moment.db.execute(
        """
        UPDATE time_trigger SET
            next_fire_at = turn.fire, next_skip_at = turn.skip, catch_up_for = turn.owed,
            due_at = turn.due, covered_until = CASE WHEN caught_up THEN $1 ELSE covered_until END
        FROM unnest($2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::timestamptz[],
                    $6::timestamptz[], $7::boolean[]) AS turn (id, fire, skip, owed, due, caught_up)
        WHERE time_trigger.id = turn.id
        """,
        moment.now,
        *columns(rows, 6),
    )
