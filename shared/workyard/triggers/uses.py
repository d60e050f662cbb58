"""Which triggers need something that is about to go or change."""

from workyard.contracts.internal import Thing
from workyard.contracts.values import name_key
from workyard.kit import uses
from workyard.kit.service import Service
from workyard.triggers.kind import Kind

_NEEDS = frozendict(
    {
        "queue": "folder_id = thing.folder AND queue_key = thing.key",
        "process": "folder_id = thing.folder AND process_key = thing.key",
        "machine": "thing.key = ANY (machine_keys)",
        "account": "thing.key = ANY (account_keys)",
        "calendar": "calendar_key = thing.key",
        "time_zone": """lower(time_zone) <> thing.key AND calendar_key IN (
            SELECT name_key FROM calendar WHERE tenant_id = $1 AND spec ->> 'time_zone' IS NULL)""",
    }
)


async def find(kind: Kind, service: Service, thing: Thing) -> list[str]:
    if thing.kind == "folder":
        return await uses.in_folder(service, thing, kind.name)
    if thing.kind == "queue" and "queue" not in kind.definitions.view.model_fields:
        return []
    rows = await service.db.fetch(
        f"""
        SELECT name, folder_id
        FROM {kind.table}, (VALUES ($2::bigint, $3::text)) AS thing (folder, key)
        WHERE tenant_id = $1 AND {_NEEDS[thing.kind]} ORDER BY id LIMIT $4
        """,
        *(thing.tenant_id, thing.folder_id, name_key(thing.name), uses.NAMED + 1),
    )
    found = []
    for name, folder_id in rows:
        place = ""
        if folder_id != thing.folder_id:
            place = (
                f" in folder {await service.directory.folder_name(thing.tenant_id, folder_id)!r}"
            )
        found.append(f"{kind.name} {name!r}{place}")
    return found
