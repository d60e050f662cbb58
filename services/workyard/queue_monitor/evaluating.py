"""Evaluating the triggers that are due. No transaction is open while other services are asked."""

import asyncio
from datetime import datetime, timedelta

from asyncpg import Record

from workyard.kit.outages import is_outage
from workyard.kit.service import Service
from workyard.queue_monitor import looking
from workyard.queue_monitor.backoff import Backoff, Verdict
from workyard.queue_monitor.kind import BACKING_OFF, BACKOFF, QUEUE, backoff_of, top_up, waits
from workyard.triggers import fires, outcomes, upkeep
from workyard.triggers.kind import Moment, about

_ANSWERED = "NOT EXISTS (SELECT FROM fire WHERE trigger_id = queue_trigger.id AND outcome IS NULL)"
_TRIGGERS = 16
_JOBS = 50
_AFTER_A_FAULT = timedelta(seconds=5)


async def evaluate_due_triggers(service: Service) -> float | None:
    if service.config.hold:
        return None
    # The jobs of an unanswered fire may not be counted yet, so its trigger waits for the answer.
    due = await service.db.fetch(
        f"""
        SELECT *, EXISTS (SELECT FROM ended_job WHERE trigger_id = queue_trigger.id AND NOT judged)
                  AS has_ended_jobs
        FROM queue_trigger WHERE due_at <= now() AND {_ANSWERED} ORDER BY due_at LIMIT $1
        """,
        _TRIGGERS,
    )
    if not due:
        return await upkeep.seconds_until_due(service, "queue_trigger", _ANSWERED)
    errors = await asyncio.gather(*(_evaluate(service, row) for row in due), return_exceptions=True)
    for trigger, error in zip(due, errors, strict=True):
        if error and not is_outage(error):
            service.log.error("evaluation.failed", trigger_id=trigger["id"], exc_info=error)
            await service.db.fetchval(
                "UPDATE queue_trigger SET due_at = now() + $2 WHERE id = $1 AND enabled",
                *(trigger["id"], _AFTER_A_FAULT),
            )
    if outages := [error for error in errors if error and is_outage(error)]:
        raise outages[0]
    return 0


async def _evaluate(service: Service, trigger: Record) -> None:
    jobs = []
    if trigger["has_ended_jobs"]:
        jobs = await service.db.fetch(
            "SELECT id, state FROM ended_job WHERE trigger_id = $1 AND NOT judged "
            "ORDER BY ended_at LIMIT $2",
            *(trigger["id"], _JOBS),
        )
    look = await looking.look(service, trigger)
    verdicts = await looking.verdicts(service, jobs, look.counts)
    settings = (await service.directory.tenant(trigger["tenant_id"])).settings
    async with service.change() as change:
        # Of two replicas that looked at once, and of a look and an edit, only the first counts.
        held = await change.db.fetchrow(
            "SELECT marks, traceparent, clock_timestamp() AS now FROM queue_trigger "
            "WHERE id = $1 AND version = $2 FOR NO KEY UPDATE",
            *(trigger["id"], trigger["version"]),
        )
        if held is None:
            return
        moment = Moment(service, change, held["now"])
        backoff = await _judge(moment, trigger, jobs, verdicts)
        ended = trigger["disable_at"] and trigger["disable_at"] <= moment.now
        needed = bool(look.demand.to_start or look.fault) and not ended
        held_until = look.held_until(backoff, moment.now) if needed else None
        firing = needed and held_until is None
        if firing:
            backoff = waits(service).after_fire(backoff, moment.now)
        marked_again = held["marks"] != trigger["marks"]
        due_at = moment.now
        if not marked_again and len(jobs) < _JOBS:
            due_at = _next_look(look, held_until, settings.queue_recheck_interval, moment.now)
        # The trace of an item that has to wait is continued by the fire that it gets in the end.
        traceparent = held["traceparent"] if held_until or (marked_again and not firing) else None
        await change.db.execute(
            f"""
            UPDATE queue_trigger SET version = version + 1, due_at = $2, traceparent = $3,
                queue_id = $4, added = $5, added_at_launch = $6, ({BACKOFF}) = ($7, $8, $9, $10)
            WHERE id = $1
            """,
            *(trigger["id"], due_at, traceparent),
            *(look.counts.queue_id, look.counts.added, look.added_at_launch, *backoff),
        )
        if firing:
            await _fire(moment, look, held["traceparent"])


def _next_look(
    look: looking.Look, held_until: datetime | None, recheck_interval: float, now: datetime
) -> datetime:
    recheck = now + timedelta(
        seconds=min(recheck_interval, look.demand.patience or recheck_interval)
    )
    return min(recheck, held_until or recheck)


async def _judge(
    moment: Moment, trigger: Record, jobs: list[Record], verdicts: list[Verdict]
) -> Backoff:
    backoff = backoff_of(trigger)
    for job, verdict in zip(jobs, verdicts, strict=True):
        if verdict == "good" and backoff.setbacks:
            backoff = Backoff()
            moment.change.clear_alert(about(trigger), BACKING_OFF)
        elif verdict == "bad":
            how = "faulted" if job["state"] == "faulted" else "ended without a result"
            setback = f"job {job['id']} {how}"
            backoff = waits(moment.service).after_setback(backoff, setback, moment.now)
            message = (
                f"The queue trigger {trigger['name']!r} waits longer after each fire, because "
                f"{setback}. A job that ends well after a result, or an edit, ends the wait."
            )
            moment.change.alert(about(trigger), BACKING_OFF, "warning", message)
    if jobs:
        ids = [job["id"] for job in jobs]
        await moment.db.execute("UPDATE ended_job SET judged = true WHERE id = ANY ($1)", ids)
    return backoff


async def _fire(moment: Moment, look: looking.Look, traceparent: str | None) -> None:
    trigger = look.trigger
    if look.fault:
        failed = fires.Note(trigger, "queue", moment.now, "failed", look.fault)
        settled = await fires.note(moment, [failed])
        await outcomes.act_on(QUEUE, moment, {trigger["id"]: trigger}, settled)
    else:
        event = top_up(moment, trigger, look.demand.wanted, look.demand.to_start)
        await fires.send(moment, [fires.Draft(trigger, "queue", event, traceparent)])
