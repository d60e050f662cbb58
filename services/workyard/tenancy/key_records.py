"""What is stored about a key: everything but the key."""

from datetime import UTC, datetime

from asyncpg import Record

from workyard.contracts.directory import Key
from workyard.kit.access import Call
from workyard.kit.changes import WHOLE_TENANT, Change


def show(call: Call, row: Record) -> Key:
    names = call.tenant.folder_names
    expired = row["expires_at"] and row["expires_at"] <= datetime.now(UTC)
    current = row["secret_fingerprint"] == call.service.signer.fingerprint
    return Key(
        id=row["id"],
        user=row["user_name"],
        role=row["role"],
        folders=row["folder_ids"] and [names[each] for each in row["folder_ids"] if each in names],
        description=row["description"],
        state="revoked" if row["revoked"] else "expired" if expired else "active",
        created_at=row["created_at"],
        expires_at=row["expires_at"],
        signed_with="current_secret" if current else "other_secret",
    )


def audit(change: Change, call: Call, old: Record | None, new: Record, action: str = "") -> None:
    about = call.about(str(new["id"]), WHOLE_TENANT)
    change.audit(about, call.caller.user, "key", old and show(call, old), show(call, new), action)


async def revoke(change: Change, call: Call, key: Record) -> None:
    for row in await change.db.fetch(
        "UPDATE key SET revoked = true WHERE id = $1 AND NOT revoked RETURNING *", key["id"]
    ):
        audit(change, call, key, row, "revoked")
