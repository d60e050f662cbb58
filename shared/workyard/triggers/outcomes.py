"""What triggers hear back: how their fires and their jobs ended."""

from collections.abc import Iterable
from typing import NamedTuple

from asyncpg import Record

from workyard.contracts.documents import decode
from workyard.contracts.events import Envelope, FireSettled, JobFinished
from workyard.contracts.values import counted
from workyard.kit.changes import Change
from workyard.kit.database import columns
from workyard.kit.service import Service
from workyard.triggers import editing, fires
from workyard.triggers.kind import Kind, Moment, about
from workyard.triggers.streaks import Streak


class JobEnd(NamedTuple):
    event: Envelope
    job: JobFinished


def answer_to(fire_id: int) -> str:
    """The wake-up for a caller who waits for this fire's outcome."""
    return f"fire:{fire_id}"


async def _hold(
    kind: Kind, change: Change, ids: Iterable[int | None], condition: str = "true"
) -> dict[int, Record]:
    # Everyone takes triggers in the order of their ids and before their fires, so none deadlocks.
    rows = await change.db.fetch(
        f"""
        SELECT id, tenant_id, folder_id, name, failed_launches, launched_at, updated_at
        FROM {kind.table} WHERE id = ANY ($1) AND {condition} ORDER BY id FOR NO KEY UPDATE
        """,
        list(ids),
    )
    return {row["id"]: row for row in rows}


async def settle(kind: Kind, service: Service, events: list[Envelope]) -> None:
    """Both services hear every answer. Ids are never shared, so each finds only its own."""
    answers = [decode(event.data, FireSettled) for event in events]
    async with service.change() as change:
        triggers = await _hold(kind, change, {answer.trigger_id for answer in answers})
        if not triggers:
            return
        moment = await Moment.of(service, change)
        settled = await change.db.fetch(
            """
            UPDATE fire SET outcome = answer.outcome, jobs = answer.jobs, reason = answer.reason,
                            event = NULL
            FROM unnest($1::bigint[], $2::text[], $3::int[], $4::text[])
                AS answer (id, outcome, jobs, reason)
            WHERE fire.id = answer.id AND fire.outcome IS NULL
            RETURNING fire.*
            """,
            *columns([(each.fire_id, each.outcome, each.jobs, each.reason) for each in answers], 4),
        )
        settled.sort(key=lambda fire: fire["id"])
        for fire in settled:
            fires.log_outcome(moment, triggers[fire["trigger_id"]], fire)
            if fire["cause"] == "manual":
                change.wake(answer_to(fire["id"]))
        await _catch_up_with_edits(kind, moment, triggers, settled)
        await act_on(kind, moment, triggers, settled)


async def _catch_up_with_edits(
    kind: Kind, moment: Moment, triggers: dict[int, Record], settled: list[Record]
) -> None:
    """A fire that was on its way during an edit has made its jobs for the former target."""
    if overtaken := [
        fire["trigger_id"]
        for fire in settled
        if fire["jobs"] and fire["created_at"] < triggers[fire["trigger_id"]]["updated_at"]
    ]:
        statement = f"SELECT * FROM {kind.table} WHERE id = ANY ($1)"
        for trigger in await moment.db.fetch(statement, overtaken):
            editing.announce_target(moment, trigger)


async def act_on(
    kind: Kind, moment: Moment, triggers: dict[int, Record], settled: list[Record]
) -> None:
    """The caller holds the triggers' rows."""
    if not settled:
        return
    await kind.settled(moment, settled)
    streaks: dict[int, Streak] = {}
    failing: dict[int, Record] = {}
    for fire in settled:
        trigger = triggers[trigger_id := fire["trigger_id"]]
        before = streaks.get(trigger_id, Streak(trigger["failed_launches"], trigger["launched_at"]))
        streaks[trigger_id] = before.after(fire["outcome"], moment.now)
        if fire["outcome"] == "failed":
            failing[trigger_id] = fire
            message = f"The {kind.name} {trigger['name']!r} could not start a job. {fire['reason']}"
            subject = about(trigger, fire["traceparent"])
            moment.change.alert(subject, editing.LAUNCH_FAILED, "error", message, kind.name)
        elif before.failures and not streaks[trigger_id].failures:
            moment.change.clear_alert(about(trigger), editing.LAUNCH_FAILED, kind.name)
    await moment.db.execute(
        f"""
        UPDATE {kind.table} AS trigger SET failed_launches = failures, launched_at = last_success
        FROM unnest($1::bigint[], $2::int[], $3::timestamptz[])
            AS streak (id, failures, last_success)
        WHERE trigger.id = streak.id
        """,
        *columns([(trigger_id, *streak) for trigger_id, streak in streaks.items()], 3),
    )
    for trigger_id, fire in failing.items():
        settings = (await moment.service.directory.tenant(fire["tenant_id"])).settings
        limit, streak = settings.disable_after_failed_launches, streaks[trigger_id]
        if streak.is_hopeless(limit, settings.disable_when_failing_for, moment.now):
            reason = f"Failed launches in a row: {streak.failures}. The last: {fire['reason']}"
            await editing.disable_itself(kind, moment, trigger_id, reason)


def job_ends(events: list[Envelope]) -> list[JobEnd]:
    """The ends of jobs that a trigger started."""
    ends = (JobEnd(event, decode(event.data, JobFinished)) for event in events)
    return [end for end in ends if end.job.trigger_id]


async def count_faults(kind: Kind, service: Service, ends: list[JobEnd]) -> None:
    """Keep the faults since each trigger's last good run, for `disable_after_faulted_jobs`."""
    if not ends:
        return
    async with service.change() as change:
        counting = "enabled AND disable_after_faulted_jobs IS NOT NULL"
        triggers = await _hold(kind, change, {end.job.trigger_id for end in ends}, counting)
        if not triggers:
            return
        moment = await Moment.of(service, change)
        for event, job in ends:
            if job.trigger_id in triggers:
                await _remember(kind, change, event, job)
        for row in await change.db.fetch(
            f"""
            SELECT trigger.id, trigger.tenant_id, disable_after_faulted_jobs AS most, ran_well_at,
                   count(*) AS faults
            FROM {kind.table} AS trigger JOIN faulted_job ON trigger_id = trigger.id
            WHERE trigger.id = ANY ($1) GROUP BY trigger.id
            """,
            list(triggers),
        ):
            settings = (await service.directory.tenant(row["tenant_id"])).settings
            streak = Streak(row["faults"], row["ran_well_at"])
            if streak.is_hopeless(row["most"], settings.disable_when_failing_for, moment.now):
                reason = f"Its last {counted(streak.failures, 'job')} faulted."
                await editing.disable_itself(kind, moment, row["id"], reason)


async def _remember(kind: Kind, change: Change, event: Envelope, job: JobFinished) -> None:
    if job.state == "successful":
        await change.db.execute(
            f"""
            WITH forgiven AS (DELETE FROM faulted_job WHERE trigger_id = $1 AND created_at <= $2)
            UPDATE {kind.table} SET ran_well_at = greatest(ran_well_at, $2) WHERE id = $1
            """,
            *(job.trigger_id, event.time),
        )
    elif job.state == "faulted":
        await change.db.execute(
            f"""
            INSERT INTO faulted_job SELECT $3, tenant_id, id, $2 FROM {kind.table}
            WHERE id = $1 AND $2 > greatest(ran_well_at, updated_at) ON CONFLICT DO NOTHING
            """,
            *(job.trigger_id, event.time, job.job_id),
        )
