"""Making, listing and ending keys."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from asyncpg import Record
from fastapi import Query

from workyard.contracts.directory import (
    Key,
    KeyChange,
    KeyQuery,
    KeyRequest,
    NewKey,
    Role,
    UserSpec,
)
from workyard.contracts.errors import ConflictError, InvalidError, not_found
from workyard.contracts.models import Page
from workyard.kit import listing
from workyard.kit.access import Call, TenantAdmin, allow
from workyard.kit.database import Reader
from workyard.kit.filtering import by_name, columns
from workyard.kit.keys import Caller
from workyard.kit.routing import api_router
from workyard.tenancy import key_records
from workyard.tenancy.users import users

routes = api_router("Keys")

KeyMaker = Annotated[Call, allow("admin", "installer", whole_tenant=True)]


@routes.post("/keys", status_code=201)
async def create_key(call: KeyMaker, request: KeyRequest) -> NewKey:
    """Makes the user too, if needed. The key is shown only in this reply."""
    await call.refresh()
    folder_ids = sorted({call.folder_named(name).id for name in request.folders or ()}) or None
    expires_at = request.expires_at
    if request.expires_in:
        expires_at = datetime.now(UTC) + timedelta(seconds=request.expires_in)
    elif expires_at and expires_at <= datetime.now(UTC):
        raise InvalidError("invalid_request", "expires_at lies in the past.")
    signer = call.service.signer
    async with call.service.change() as change:
        user = await users.hold(change, call, request.user)
        if user is None:
            user, _ = await users.save(change, call, request.user, UserSpec())
        [row] = await change.db.fetch(
            """
            INSERT INTO key (tenant_id, user_name, user_key, role, folder_ids, description,
                             secret_fingerprint, expires_at, signed_expiry)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8) RETURNING *
            """,
            *(call.tenant.id, user["name"], user["name_key"], request.role, folder_ids),
            *(request.description, signer.fingerprint, expires_at),
        )
        key_records.audit(change, call, None, row)
    holder = Caller(
        role=request.role,
        user=user["name"],
        tenant_id=call.tenant.id,
        folder_ids=frozenset(folder_ids) if folder_ids else None,
        key_id=row["id"],
        expires=expires_at.timestamp() if expires_at else None,
    )
    return NewKey(**dict(key_records.show(call, row)), key=signer.sign(holder))


@routes.get("/keys")
async def list_keys(call: TenantAdmin, query: Annotated[KeyQuery, Query()]) -> Page[Key]:
    filters = {"tenant_id": call.tenant.id, "user_key": query.user, "role": query.role}
    known = columns(
        id=int, user=by_name("user_key"), role=Role, created_at=datetime, expires_at=datetime
    )
    found = await listing.find(call.service.db, "SELECT * FROM key", filters, query, known)
    return found.page(key_records.show(call, row) for row in found.rows)


@routes.get("/keys/{id:id}")
async def get_key(call: TenantAdmin, id: int) -> Key:
    return key_records.show(call, await _find(call.service.db, call, id))


@routes.patch("/keys/{id:id}")
async def set_key_expiry(call: TenantAdmin, id: int, wanted: KeyChange) -> Key:
    """A key's life can be shortened, but never lengthened."""
    async with call.service.change() as change:
        old = await _find(change.db, call, id, "FOR UPDATE")
        if old["expires_at"] and wanted.expires_at > old["expires_at"]:
            detail = "A key cannot be given a later expiry. Make a new key instead."
            raise ConflictError("key_cannot_be_extended", detail)
        [row] = await change.db.fetch(
            "UPDATE key SET expires_at = $2 WHERE id = $1 RETURNING *", id, wanted.expires_at
        )
        if row["expires_at"] != old["expires_at"]:
            key_records.audit(change, call, old, row)
    await call.refresh()
    return key_records.show(call, row)


@routes.delete("/keys/{id:id}")
async def revoke_key(call: TenantAdmin, id: int) -> None:
    """The key stays in the list, and stops working everywhere within five seconds."""
    async with call.service.change() as change:
        await key_records.revoke(change, call, await _find(change.db, call, id, "FOR UPDATE"))
    await call.refresh()


async def _find(db: Reader, call: Call, id: int, locking: str = "") -> Record:
    statement = f"SELECT * FROM key WHERE id = $1 AND tenant_id = $2 {locking}"
    if row := await db.fetchrow(statement, id, call.tenant.id):
        return row
    raise not_found("key", id)
