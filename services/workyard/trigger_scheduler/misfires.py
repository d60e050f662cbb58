"""Folding the ticks that one outage made a trigger miss into one record and one alert."""

from collections import defaultdict
from datetime import timedelta
from functools import reduce
from operator import or_

from asyncpg import Record

from workyard.kit.database import columns
from workyard.trigger_scheduler.turns import Missed
from workyard.triggers import fires
from workyard.triggers.kind import DUE, Moment, about

MISFIRED = "trigger_misfired"

_REASON = "No job could be made within misfire_grace, because a part of Workyard was down or slow."
_RECOVERY = timedelta(minutes=1)  # The parts of Workyard do not all come back at the same moment.
_NEXT_STEP = frozendict(
    {
        "run_once": "One catch-up run stands in for them.",
        "skip": "They are not made up, because on_misfire is skip.",
    }
)


async def record(moment: Moment, misses: list[tuple[Record, Missed]]) -> None:
    """The caller holds the triggers' rows, and names each once."""
    if not misses:
        return
    # A miss joins the latest record only within one outage: it fell due by the time that record was
    # last written, or a fire from then is still unanswered; and no fire got through in between.
    joined = await moment.db.fetch(
        """
        UPDATE fire SET scheduled_at = least(fire.scheduled_at, miss.first),
                        last_missed_at = greatest(fire.last_missed_at, miss.last),
                        missed = fire.missed + miss.ticks, joined_at = $5
        FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[], $4::bigint[])
            AS miss (trigger_id, first, last, ticks),
        LATERAL (SELECT id, last_missed_at, coalesce(joined_at, created_at) AS written_at FROM fire
                 WHERE trigger_id = miss.trigger_id AND missed IS NOT NULL AND reason = $7
                 ORDER BY id DESC LIMIT 1) AS latest
        WHERE fire.id = latest.id AND (miss.first <= latest.written_at + $6 OR EXISTS (
            SELECT FROM fire AS sent
            WHERE sent.trigger_id = miss.trigger_id AND sent.outcome IS NULL
              AND sent.created_at <= latest.written_at
        )) AND NOT EXISTS (
            SELECT FROM fire AS since
            WHERE since.trigger_id = miss.trigger_id AND since.id > latest.id
              AND since.cause <> 'manual' AND since.outcome <> 'misfired'
              AND since.expires_at IS NOT NULL
              AND since.created_at BETWEEN latest.last_missed_at AND miss.first)
        RETURNING fire.trigger_id
        """,
        *columns([(trigger["id"], *missed) for trigger, missed in misses], 4),
        *(moment.now, _RECOVERY, _REASON),
    )
    folded = {row["trigger_id"] for row in joined}
    await report(moment, [miss for miss in misses if miss[0]["id"] not in folded], _REASON)


async def report(
    moment: Moment, misses: list[tuple[Record, Missed]], reason: str, next_step: str = ""
) -> None:
    """Give each miss a record and an alert of its own."""
    notes = []
    for trigger, (first, last, ticks) in misses:
        notes.append(fires.Note(trigger, "schedule", first, "misfired", reason, last, ticks))
        message = (
            f"The time trigger {trigger['name']!r} has missed runs, starting with that of "
            f"{first:%Y-%m-%d %H:%M:%S} UTC. {reason} "
            f"{next_step or _NEXT_STEP[trigger['on_misfire']]}"
        )
        moment.change.alert(about(trigger), MISFIRED, "error", message)
    await fires.note(moment, notes)


async def absorb(moment: Moment, settled: list[Record]) -> None:
    """Fold in the fires that reached job-allocator too late, and look again at their triggers."""
    late: dict[int, list[Record]] = defaultdict(list)
    for fire in settled:
        if fire["outcome"] == "misfired" and fire["cause"] != "manual":
            late[fire["trigger_id"]].append(fire)
    # While these were unanswered, their triggers may have held back ticks or a catch-up.
    overdue = {fire["trigger_id"] for fire in settled if fire["expires_at"] <= moment.now}
    if not late and not overdue:
        return
    await moment.db.execute(
        "UPDATE time_trigger SET due_at = least(due_at, $2) WHERE id = ANY ($1) AND enabled",
        list(overdue | late.keys()),
        moment.now,
    )
    moment.change.wake(DUE)
    triggers = await moment.db.fetch(
        """
        WITH folded AS (DELETE FROM fire WHERE id = ANY ($2))
        SELECT id, tenant_id, folder_id, name, enabled, on_misfire, covered_until
        FROM time_trigger WHERE id = ANY ($1)
        """,
        list(late),
        [fire["id"] for some in late.values() for fire in some],
    )
    misses, owed = [], []
    for trigger in triggers:
        own = late[trigger["id"]]
        if ticks := [fire["scheduled_at"] for fire in own if fire["cause"] == "schedule"]:
            misses.append((trigger, reduce(or_, (Missed(tick, tick, 1) for tick in ticks))))
        if uncovered := [fire["scheduled_at"] for fire in own if _is_owed(trigger, fire)]:
            owed.append((trigger["id"], max(uncovered)))
    await record(moment, misses)
    await moment.db.execute(
        """
        UPDATE time_trigger SET catch_up_for = greatest(catch_up_for, owed.tick)
        FROM unnest($1::bigint[], $2::timestamptz[]) AS owed (id, tick)
        WHERE time_trigger.id = owed.id
        """,
        *columns(owed, 2),
    )


def _is_owed(trigger: Record, fire: Record) -> bool:
    """A catch-up covers what came before it. If it was late itself, it is owed again."""
    wanted_since = fire["created_at" if fire["cause"] == "catch_up" else "scheduled_at"]
    catches_up = trigger["enabled"] and trigger["on_misfire"] == "run_once"
    return bool(catches_up and wanted_since >= trigger["covered_until"])
