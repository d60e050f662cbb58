"""Copies of the calendars that queue triggers use, on which they run while the owner is down."""

import asyncio
from contextlib import suppress

from asyncpg import Record

from workyard.contracts.documents import decode
from workyard.contracts.errors import NotFoundError, UnavailableError
from workyard.contracts.events import Envelope
from workyard.contracts.values import name_key
from workyard.kit import database
from workyard.kit.changes import WHOLE_TENANT
from workyard.kit.service import Service
from workyard.queue_monitor import marks
from workyard.queue_monitor.kind import QUEUE
from workyard.triggers import calendars, deadlines
from workyard.triggers.kind import Moment

_COPY = "FROM calendar WHERE tenant_id = $1 AND name_key = $2"
_PATIENCE_SECONDS = 1


async def fetch(service: Service, tenant_id: int, name: str) -> Record:
    """Bring the copy up to date and return it."""
    key = name_key(name)
    known = await service.db.fetchval(f"SELECT updated_at {_COPY}", tenant_id, key)
    try:
        reply = await service.peers.read(
            "trigger-scheduler",
            "/calendar",
            tenant_id=tenant_id,
            name=name,
            known=known.isoformat() if known else "",
        )
    except NotFoundError:
        if known:
            await _replace(service, tenant_id, key, None)
        raise
    if reply:
        await _replace(service, tenant_id, key, decode(reply, calendars.Version))
    if copy := await service.db.fetchrow(f"SELECT * {_COPY}", tenant_id, key):
        return copy
    raise UnavailableError("calendar_changing", f"Calendar {name!r} has just been deleted.")


async def refresh(service: Service, tenant_id: int, name: str) -> None:
    """If trigger-scheduler does not answer soon, the copy stands."""
    with suppress(NotFoundError, UnavailableError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await fetch(service, tenant_id, name)


async def _replace(
    service: Service, tenant_id: int, key: str, version: calendars.Version | None
) -> None:
    async with service.change() as change:
        await database.lock(change.db, f"calendar {tenant_id} {key}")
        stored = await change.db.fetchval(f"SELECT updated_at {_COPY}", tenant_id, key)
        if stored and version and stored >= version.updated_at:
            return
        triggers = await change.db.fetch(
            f"SELECT {deadlines.WATCHED} FROM queue_trigger "
            "WHERE tenant_id = $1 AND calendar_key = $2 ORDER BY id FOR NO KEY UPDATE",
            *(tenant_id, key),
        )
        before = await calendars.of_triggers(change.db, triggers)
        await change.db.execute(f"DELETE {_COPY}", tenant_id, key)
        if version:
            await change.db.execute(
                "INSERT INTO calendar (tenant_id, name_key, folder_id, name, spec, dates, "
                "updated_at) VALUES ($1, $2, $3, $4, $5, $6, $7)",
                *(tenant_id, key, WHOLE_TENANT),
                *(version.name, version.spec, version.dates, version.updated_at),
            )
        await deadlines.follow_calendar(QUEUE, await Moment.of(service, change), triggers, before)
        await marks.mark(change, {trigger["id"]: None for trigger in triggers})


async def _refresh_used(service: Service, condition: str, *arguments: object) -> None:
    for tenant_id, key in await service.db.fetch(
        "SELECT DISTINCT tenant_id, calendar_key FROM queue_trigger "
        f"WHERE calendar_key IS NOT NULL AND {condition}",
        *arguments,
    ):
        await refresh(service, tenant_id, key)


async def refresh_tenant(service: Service, tenant_id: int) -> None:
    await _refresh_used(service, "tenant_id = $1", tenant_id)


async def calendars_changed(service: Service, events: list[Envelope]) -> None:
    for tenant_id, key in {(event.tenant_id, name_key(event.subject)) for event in events}:
        await _refresh_used(service, "tenant_id = $1 AND calendar_key = $2", tenant_id, key)


async def compare_calendars(service: Service) -> None:
    await _refresh_used(service, "true")
    # A copy is made just before its first trigger is saved, so a new one is left alone.
    await service.db.fetchval(
        """
        DELETE FROM calendar WHERE created_at < now() - interval '1 day' AND NOT EXISTS (
            SELECT FROM queue_trigger
            WHERE tenant_id = calendar.tenant_id AND calendar_key = calendar.name_key)
        """
    )
