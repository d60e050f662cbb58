"""Turning the services' reports of trouble into alerts. Repeats of one cause fold into one."""

from collections import defaultdict

from asyncpg import Record

from workyard.contracts.documents import decode
from workyard.contracts.events import (
    AlertRaised,
    AlertResolved,
    Envelope,
    TroubleCleared,
    TroubleSeen,
)
from workyard.kit import database
from workyard.kit.changes import About, Change
from workyard.kit.service import Service

type Cause = tuple[int, int, str, str, str]

_SAME_CAUSE = "(tenant_id, folder_id, subject, code, kind) = ($1, $2, $3, $4, $5)"


def _cause(event: Envelope, trouble: TroubleSeen | TroubleCleared) -> Cause:
    return event.tenant_id, event.folder_id, event.subject, trouble.code, trouble.kind


async def _take_turns(change: Change, events: list[Envelope]) -> None:
    await database.lock(change.db, *(f"alerts {event.tenant_id}" for event in events))


async def seen(service: Service, events: list[Envelope]) -> None:
    async with service.change() as change:
        await _take_turns(change, events)
        fresh = await change.db.fetch(
            "INSERT INTO counted_event (id) SELECT unnest($1::uuid[]) "
            "ON CONFLICT DO NOTHING RETURNING id",
            [event.id for event in events],
        )
        by_id = {event.id: event for event in events}
        repeats: dict[Cause, list[tuple[Envelope, TroubleSeen]]] = defaultdict(list)
        for event in sorted((by_id[row["id"]] for row in fresh), key=lambda event: event.time):
            trouble = decode(event.data, TroubleSeen)
            repeats[_cause(event, trouble)].append((event, trouble))
        for cause, reports in repeats.items():
            await _count(change, cause, reports)


async def _count(change: Change, cause: Cause, reports: list[tuple[Envelope, TroubleSeen]]) -> None:
    (first, _), (last, trouble) = reports[0], reports[-1]
    count = sum(each.count for _, each in reports)
    [alert] = await change.db.fetch(
        """
        INSERT INTO alert (tenant_id, folder_id, subject, code, kind, severity, message, count,
                           created_at, last_seen_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
        ON CONFLICT (tenant_id, folder_id, subject, code, kind) WHERE resolved_at IS NULL
        DO UPDATE SET
            count = alert.count + $8,
            message = CASE WHEN $10 >= alert.last_seen_at THEN $7 ELSE alert.message END,
            last_seen_at = greatest(alert.last_seen_at, $10)
        RETURNING id, count = $8 AS is_new
        """,
        *(*cause, trouble.severity, trouble.message, count, first.time, last.time),
    )
    if alert["is_new"]:
        about = About.of(first)
        change.emit(
            about, AlertRaised(alert["id"], trouble.code, trouble.severity, trouble.message)
        )
        change.log(
            "alert.raised",
            about,
            level=trouble.severity,
            alert_id=alert["id"],
            code=trouble.code,
            subject=about.subject,
            message=trouble.message,
        )
        await _resolve_if_clear(change, cause)


async def cleared(service: Service, events: list[Envelope]) -> None:
    async with service.change() as change:
        await _take_turns(change, events)
        latest = {
            _cause(event, decode(event.data, TroubleCleared)): event.time
            for event in sorted(events, key=lambda event: event.time)
        }
        for cause, time in latest.items():
            await change.db.execute(
                """
                INSERT INTO all_clear VALUES ($1, $2, $3, $4, $5, $6)
                ON CONFLICT (tenant_id, folder_id, subject, code, kind)
                DO UPDATE SET time = greatest(all_clear.time, $6)
                """,
                *(*cause, time),
            )
            await _resolve_if_clear(change, cause)


async def _resolve_if_clear(change: Change, cause: Cause) -> None:
    for alert in await change.db.fetch(
        f"""
        UPDATE alert SET resolved_at = clock_timestamp()
        WHERE {_SAME_CAUSE} AND resolved_at IS NULL
          AND last_seen_at <= (SELECT time FROM all_clear WHERE {_SAME_CAUSE})
        RETURNING *
        """,
        *cause,
    ):
        announce_resolved(change, alert)


def announce_resolved(change: Change, alert: Record) -> None:
    about = About(alert["tenant_id"], alert["folder_id"], alert["subject"])
    change.emit(about, AlertResolved(alert["id"], alert["code"]))
    change.log("alert.resolved", about, alert_id=alert["id"], code=alert["code"])
