"""Who changed what, when, and from what to what."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from workyard.contracts.activity import AuditEntry, AuditQuery
from workyard.contracts.documents import decode
from workyard.contracts.events import Audited, Envelope
from workyard.contracts.models import Page
from workyard.contracts.values import name_key
from workyard.kit import listing
from workyard.kit.access import Admin
from workyard.kit.changes import About
from workyard.kit.filtering import by_name, columns
from workyard.kit.routing import api_router
from workyard.kit.service import Service

routes = api_router("Audit")


async def record(service: Service, events: list[Envelope]) -> None:
    async with service.change() as change:
        for event in sorted(events, key=lambda event: event.time):
            entry = decode(event.data, Audited)
            folder = await service.directory.folder_name(event.tenant_id, event.folder_id)
            if await change.db.fetchval(
                """
                INSERT INTO audit (event_id, tenant_id, folder_id, folder, time, "user", user_key,
                                   action, kind, name, name_key, before, after)
                VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
                ON CONFLICT DO NOTHING RETURNING true
                """,
                *(event.id, event.tenant_id, event.folder_id, folder, event.time),
                *(entry.user, name_key(entry.user), entry.action, entry.kind),
                *(event.subject, name_key(event.subject), entry.before, entry.after),
            ):
                change.log(
                    "audit.recorded",
                    About.of(event),
                    user=entry.user,
                    action=entry.action,
                    kind=entry.kind,
                    name=event.subject,
                )


@routes.get("/audit")
async def list_audit(call: Admin, query: Annotated[AuditQuery, Query()]) -> Page[AuditEntry]:
    """Newest first. Without `folder`: everything that the key reaches."""
    found = await listing.find(
        call.service.db,
        'SELECT id, time, "user", action, kind, name, folder, before, after FROM audit',
        {
            "tenant_id": call.tenant.id,
            "folder_id": call.folders_asked_for,
            "user_key": query.user,
            "kind": query.kind,
            "name_key": query.name,
            "time >=": query.since,
            "time <": query.until,
        },
        query,
        columns(
            id=int,
            time=datetime,
            user=by_name("user_key"),
            action=str,
            kind=str,
            name=by_name("name_key"),
        ),
        newest_first=True,
    )
    return found.page(AuditEntry(**row) for row in found.rows)
