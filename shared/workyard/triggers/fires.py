"""The record of fires: writing them, showing them, and sending them again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from asyncpg import Record

from workyard.contracts.documents import decode, encode
from workyard.contracts.events import TriggerFired
from workyard.contracts.triggers import Fire, FireCause, MissedTicks, Outcome
from workyard.kit.changes import About
from workyard.kit.database import Reader, columns
from workyard.kit.service import Service
from workyard.kit.tracing import new_traceparent
from workyard.triggers.kind import Moment, about

SHOWN = "id, scheduled_at, created_at, cause, outcome, jobs, reason, last_missed_at, missed"
_RESENT_AT_ONCE = 10_000


class Draft(NamedTuple):
    """A fire for job-allocator. Its event gets its `fire_id` when it is sent."""

    trigger: Record
    cause: FireCause
    event: TriggerFired
    traceparent: str | None = None
    request_id: str | None = None


class Note(NamedTuple):
    """A fire whose outcome is known without asking job-allocator."""

    trigger: Record
    cause: FireCause
    scheduled_at: datetime
    outcome: Outcome
    reason: str
    last_missed_at: datetime | None = None
    missed: int | None = None


def event_for(trigger: Record, **launch: Any) -> TriggerFired:
    return TriggerFired(
        fire_id=0,
        trigger_id=trigger["id"],
        trigger=trigger["name"],
        process=trigger["process"],
        options=trigger["options"],
        **launch,
    )


def _owner(trigger: Record) -> tuple[int, int, int]:
    return trigger["tenant_id"], trigger["folder_id"], trigger["id"]


def _announce(moment: Moment, subject: About, event: TriggerFired, line: str) -> None:
    moment.change.emit(subject._replace(subject=event.process), event)
    moment.change.log(
        line,
        subject,
        trigger=event.trigger,
        trigger_id=event.trigger_id,
        fire_id=event.fire_id,
        scheduled_at=event.scheduled_at.isoformat(),
    )


async def send(moment: Moment, drafts: Sequence[Draft]) -> None:
    """Record and announce each fire, unless its instant or its request has had one."""
    if not drafts:
        return
    ids = await moment.db.fetchval(
        "SELECT array_agg(nextval('fire_id_seq')) FROM generate_series(1, $1)", len(drafts)
    )
    rows, subjects = [], {}
    for fire_id, (trigger, cause, event, traceparent, request_id) in zip(ids, drafts, strict=True):
        event.fire_id = fire_id
        subjects[fire_id] = about(trigger, traceparent or new_traceparent())
        details = (cause, event.scheduled_at, subjects[fire_id].traceparent, request_id)
        rows.append((fire_id, *_owner(trigger), *details, event.expires_at, encode(event)))
    written = await moment.db.fetch(
        """
        INSERT INTO fire (created_at, sent_at, id, tenant_id, folder_id, trigger_id, cause,
                          scheduled_at, traceparent, request_id, expires_at, event)
        SELECT $1, $1, * FROM unnest(
            $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::text[],
            $7::timestamptz[], $8::text[], $9::text[], $10::timestamptz[], $11::json[])
        ON CONFLICT DO NOTHING RETURNING id
        """,
        moment.now,
        *columns(rows, 10),
    )
    events = {draft.event.fire_id: draft.event for draft in drafts}
    for (fire_id,) in written:
        _announce(moment, subjects[fire_id], events[fire_id], "trigger.fired")


async def note(moment: Moment, notes: Sequence[Note]) -> list[Record]:
    if not notes:
        return []
    written = await moment.db.fetch(
        """
        INSERT INTO fire (created_at, tenant_id, folder_id, trigger_id, traceparent, cause,
                          scheduled_at, outcome, reason, last_missed_at, missed)
        SELECT $1, * FROM unnest(
            $2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::text[],
            $7::timestamptz[], $8::text[], $9::text[], $10::timestamptz[], $11::bigint[])
        ON CONFLICT DO NOTHING RETURNING *
        """,
        moment.now,
        *columns([(*_owner(each.trigger), new_traceparent(), *each[1:]) for each in notes], 10),
    )
    triggers = {each.trigger["id"]: each.trigger for each in notes}
    for fire in written:
        log_outcome(moment, triggers[fire["trigger_id"]], fire)
    return written


def log_outcome(moment: Moment, trigger: Record, fire: Record) -> None:
    moment.change.log(
        "fire.settled",
        about(trigger, fire["traceparent"]),
        trigger=trigger["name"],
        fire_id=fire["id"],
        outcome=fire["outcome"],
        jobs=fire["jobs"],
        reason=fire["reason"],
    )


def show(row: Record) -> Fire:
    missed = row["missed"] and MissedTicks(
        first=row["scheduled_at"], last=row["last_missed_at"], count=row["missed"]
    )
    return Fire(**{name: row[name] for name in Fire.model_fields} | {"missed": missed})


async def latest(db: Reader, trigger_id: int) -> Fire | None:
    statement = f"SELECT {SHOWN} FROM fire WHERE trigger_id = $1 ORDER BY id DESC LIMIT 1"
    row = await db.fetchrow(statement, trigger_id)
    return show(row) if row else None


async def latest_failure(db: Reader, trigger_id: int) -> str | None:
    reason: str | None = await db.fetchval(
        "SELECT reason FROM fire WHERE trigger_id = $1 AND outcome = 'failed' "
        "ORDER BY id DESC LIMIT 1",
        trigger_id,
    )
    return reason


async def resend_unanswered(service: Service) -> None:
    """A broker can lose a fire or its answer. A repeat gets the outcome that the first one got."""
    unanswered = "outcome IS NULL AND sent_at < now() - make_interval(secs => $1)"
    interval = service.config.reconcile_interval
    # While the broker or job-allocator is away, repeats would only pile up behind the first.
    trigger_id = await service.db.fetchval(
        f"""
        SELECT trigger_id FROM fire WHERE {unanswered} AND NOT EXISTS (
            SELECT FROM outbox WHERE time < now() - make_interval(secs => $1))
        LIMIT 1
        """,
        interval,
    )
    if trigger_id is None or service.config.hold:
        return
    await service.peers.read("job-allocator", f"/triggers/{trigger_id}/unfinished")
    async with service.change() as change:
        moment = await Moment.of(service, change)
        for tenant_id, folder_id, traceparent, event in await change.db.fetch(
            f"""
            WITH oldest AS MATERIALIZED (
                SELECT id FROM fire WHERE {unanswered}
                ORDER BY sent_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED
            )
            UPDATE fire SET sent_at = now() FROM oldest WHERE fire.id = oldest.id
            RETURNING tenant_id, folder_id, traceparent, event
            """,
            interval,
            _RESENT_AT_ONCE,
        ):
            subject = About(tenant_id, folder_id, "", traceparent)
            _announce(moment, subject, decode(event, TriggerFired), "fire.resent")
