"""Keeping events until each webhook has taken them. Every webhook is served by its own task."""

import asyncio
from typing import get_args

import aiohttp
from asyncpg import Record
from msgspec import Raw

from workyard.activity import posting
from workyard.contracts.activity import Severity
from workyard.contracts.documents import decode
from workyard.contracts.events import AlertRaised, CloudEvent
from workyard.contracts.values import name_key
from workyard.contracts.webhooks import Attempt, WebhookSettings
from workyard.kit import loops
from workyard.kit.changes import WHOLE_TENANT, About
from workyard.kit.database import columns
from workyard.kit.definitions import spec_of
from workyard.kit.outages import patiently
from workyard.kit.service import Service

TOPIC = "webhooks"
FAILING = "webhook_failing"
_AT_ONCE = 16
_FAILURES_BEFORE_AN_ALERT = 5
_SEVERITIES = get_args(Severity)
_WAIT = "make_interval(secs => least($1::float8 * 2 ^ least({}, 30), $2::float8))"
_NEXT_ATTEMPT = """(SELECT min(next_attempt_at) FROM delivery
                    WHERE webhook_id = webhook.id AND next_attempt_at IS NOT NULL)"""
_DUE_AT = f"greatest(resting_until, {_NEXT_ATTEMPT})"


def _wants(webhook: WebhookSettings, event: CloudEvent[Raw]) -> bool:
    if event.type not in webhook.events:
        return False
    folder = name_key(event.subject.rpartition("/")[0])
    if webhook.folders is not None and folder not in map(name_key, webhook.folders):
        return False
    if event.type != AlertRaised.__name__:
        return True
    severity = decode(event.data, AlertRaised).severity
    return _SEVERITIES.index(severity) >= _SEVERITIES.index(webhook.min_severity)


async def enqueue(service: Service, tenant_id: int, events: list[CloudEvent[Raw]]) -> None:
    rows = await service.db.fetch(
        "SELECT * FROM webhook WHERE tenant_id = $1 AND enabled", tenant_id
    )
    for row in rows:
        webhook = spec_of(row, WebhookSettings)
        if wanted := [
            (event.id, event.type, posting.body_for(event, webhook))
            for event in events
            if event.time >= row["created_at"] and _wants(webhook, event)
        ]:
            await service.db.fetchval(
                """
                INSERT INTO delivery (tenant_id, webhook_id, event_id, event, body)
                SELECT tenant_id, id, sent.*
                FROM (SELECT * FROM webhook WHERE id = $1 FOR KEY SHARE) AS still_there,
                     unnest($2::uuid[], $3::text[], $4::bytea[]) AS sent
                ON CONFLICT DO NOTHING
                """,
                *(row["id"], *columns(wanted, 3)),
            )
            service.wakeups.ring_here(TOPIC)


async def deliver(service: Service) -> None:
    async with posting.open_session(service.config) as session, asyncio.TaskGroup() as tasks:

        async def start_due_webhooks(service: Service) -> float | None:
            if service.config.hold:
                return None
            for webhook in await _take_due(service):
                tasks.create_task(
                    _serve(service, session, webhook), name=f"webhook {webhook['id']}"
                )
            seconds: float | None = await service.db.fetchval(
                f"SELECT extract(epoch FROM min({_DUE_AT}) - now())::float8 FROM webhook "
                f"WHERE enabled AND {_NEXT_ATTEMPT} IS NOT NULL"
            )
            return seconds

        await loops.timer(TOPIC, start_due_webhooks)(service)


async def _take_due(service: Service) -> list[Record]:
    """While a webhook rests, no other replica serves it. If this one dies, the rest runs out."""
    return await service.db.fetch(
        f"""
        UPDATE webhook SET resting_until = now() + make_interval(secs => $1) WHERE id = ANY (ARRAY(
            SELECT id FROM webhook
            WHERE enabled AND resting_until <= now() AND {_NEXT_ATTEMPT} <= now()
            FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING *
        """,
        2 * service.config.webhook_timeout,
    )


async def _serve(service: Service, session: aiohttp.ClientSession, webhook: Record) -> None:
    async def one_round() -> None:
        due = await _next_events(service, webhook)
        url, secret = spec_of(webhook, WebhookSettings).url, webhook["secret"]
        attempts = await asyncio.gather(
            *(posting.post(session, url, secret, each["event_id"], each["body"]) for each in due)
        )
        await _record(service, webhook, list(zip(due, attempts, strict=True)))

    try:
        await patiently("webhooks", one_round)
    except Exception as error:
        service.log.error("loop.failed", loop="webhooks", exc_info=error)
    service.wakeups.ring_here(TOPIC)


async def _next_events(service: Service, webhook: Record) -> list[Record]:
    """A failing receiver is tried with one event. A new one goes first: the old may be why."""
    select = "SELECT id, event_id::text, body, attempts FROM delivery"
    if webhook["failed_rounds"]:
        newest = "SELECT max(id) FROM delivery WHERE webhook_id = $1"
        untried = f"{select} WHERE id = ({newest}) AND attempts = 0"
        if found := await service.db.fetch(untried, webhook["id"]):
            return found
    return await service.db.fetch(
        f"{select} WHERE webhook_id = $1 AND next_attempt_at <= now() "
        "ORDER BY next_attempt_at LIMIT $2",
        *(webhook["id"], 1 if webhook["failed_rounds"] else _AT_ONCE),
    )


def _is_known_reject(delivery: Record, attempt: Attempt) -> bool:
    """The receiver is there, and still does not want this event. That says nothing of others."""
    rejected = 400 <= (attempt.status or 0) < 500 and attempt.status not in (408, 429)
    return rejected and delivery["attempts"] > 0


async def _record(service: Service, webhook: Record, tried: list[tuple[Record, Attempt]]) -> None:
    waits = service.config.first_backoff, service.config.longest_backoff
    failed = [(delivery, attempt) for delivery, attempt in tried if attempt.error]
    rests = len(failed) == len(tried) and not all(_is_known_reject(*each) for each in failed)
    failed_rounds = webhook["failed_rounds"] + rests if len(failed) == len(tried) else 0
    failures = max([failed_rounds, *(delivery["attempts"] + 1 for delivery, _ in failed)])
    about = About(webhook["tenant_id"], WHOLE_TENANT, webhook["name"])
    async with service.change() as change:
        await change.db.execute(
            f"""
            UPDATE webhook SET failed_rounds = $4, resting_until = CASE
                WHEN $5 THEN now() + {_WAIT.format("$4 - 1")} ELSE now() END
            WHERE id = $3
            """,
            *(*waits, webhook["id"], failed_rounds, rests),
        )
        await change.db.execute(
            f"""
            UPDATE delivery SET attempts = attempts + 1, last_attempt_at = now(),
                status = tried.status, error = tried.error,
                body = CASE WHEN tried.error IS NOT NULL THEN body END,
                next_attempt_at = CASE
                    WHEN tried.error IS NOT NULL THEN now() + {_WAIT.format("attempts")} END
            FROM unnest($3::bigint[], $4::integer[], $5::text[]) AS tried (id, status, error)
            WHERE delivery.id = tried.id AND next_attempt_at IS NOT NULL
            """,
            *waits,
            *columns([(row["id"], each.status, each.error) for row, each in tried], 3),
        )
        if failed and failures >= _FAILURES_BEFORE_AN_ALERT:
            error = failed[0][1].error
            message = f"Webhook {about.subject!r} has events that it does not take. {error}"
            change.alert(about, FAILING, "warning", message)
            await change.db.execute(
                "UPDATE webhook SET alerted = true WHERE id = $1", webhook["id"]
            )
        elif webhook["alerted"] and await change.db.fetchval(
            f"UPDATE webhook SET alerted = false WHERE id = $1 AND {_NEXT_ATTEMPT} IS NULL "
            "RETURNING true",
            webhook["id"],
        ):
            change.clear_alert(about, FAILING)
