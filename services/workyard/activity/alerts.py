"""Listing and resolving alerts."""

from datetime import datetime
from typing import Annotated

from asyncpg import Record
from fastapi import Query

from workyard.activity.troubles import announce_resolved
from workyard.contracts.activity import Alert, AlertQuery, Severity
from workyard.contracts.errors import not_found
from workyard.contracts.models import Page
from workyard.kit import listing
from workyard.kit.access import Call, Operator, Viewer
from workyard.kit.database import Reader
from workyard.kit.filtering import columns
from workyard.kit.routing import api_router

routes = api_router("Alerts")


def _show(call: Call, row: Record) -> Alert:
    fields = {name: row[name] for name in Alert.model_fields if name != "folder"}
    return Alert(**fields, folder=call.tenant.folder_names.get(row["folder_id"]))


async def _find(db: Reader, call: Call, id: int, locking: str = "") -> Record:
    statement = f"SELECT * FROM alert WHERE id = $1 AND tenant_id = $2 {locking}"
    row = await db.fetchrow(statement, id, call.tenant.id)
    if row is None or not call.reaches(row["folder_id"]):
        raise not_found("alert", id)
    return row


@routes.get("/alerts")
async def list_alerts(call: Viewer, query: Annotated[AlertQuery, Query()]) -> Page[Alert]:
    """Newest first. Without `folder`: everything that the key reaches."""
    filters = {"tenant_id": call.tenant.id, "folder_id": call.folders_asked_for} | query.filters()
    known = columns(
        id=int,
        code=str,
        severity=Severity,
        subject=str,
        message=str,
        count=int,
        created_at=datetime,
        last_seen_at=datetime,
        resolved_at=datetime,
    )
    found = await listing.find(
        call.service.db, "SELECT * FROM alert", filters, query, known, newest_first=True
    )
    return found.page(_show(call, row) for row in found.rows)


@routes.get("/alerts/{id:id}")
async def get_alert(call: Viewer, id: int) -> Alert:
    return _show(call, await _find(call.service.db, call, id))


@routes.post("/alerts/{id:id}/resolve")
async def resolve_alert(call: Operator, id: int) -> Alert:
    """If the cause comes back, it raises a new alert."""
    async with call.service.change() as change:
        row = await _find(change.db, call, id, "FOR UPDATE")
        if row["resolved_at"] is None:
            [row] = await change.db.fetch(
                "UPDATE alert SET resolved_at = clock_timestamp(), resolved_by = $2 "
                "WHERE id = $1 RETURNING *",
                id,
                call.caller.user,
            )
            announce_resolved(change, row)
    return _show(call, row)
