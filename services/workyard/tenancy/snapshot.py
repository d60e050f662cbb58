"""The directory, as the other services read it."""

from fastapi import Response

from workyard.contracts.directory import Snapshot, TenantEntry
from workyard.contracts.documents import to_python
from workyard.kit.access import AskedByPeer
from workyard.kit.routing import internal_router
from workyard.tenancy.settings import in_force

routes = internal_router("tenancy")


@routes.get("/directory")
async def read_directory(service: AskedByPeer, known: str = "") -> Snapshot | Response:
    """Empty if the caller's version is the current one."""
    # Read first, so that a change made meanwhile leaves the caller with a version that is stale.
    stored = await service.db.fetchval("SELECT version FROM version")
    version = f"{stored} {service.config.time_zone}"
    if version == known:
        return Response()
    tenants = await service.db.fetch(
        """
        SELECT id, name, settings,
               (SELECT json_agg(json_build_object('id', id, 'name', name) ORDER BY id)
                FROM folder WHERE tenant_id = tenant.id) AS folders,
               ARRAY(SELECT name FROM "user" WHERE tenant_id = tenant.id) AS users
        FROM tenant ORDER BY id
        """
    )
    key_ends = await service.db.fetch(
        """
        SELECT id, CASE WHEN revoked THEN 0 ELSE extract(epoch FROM expires_at)::float8 END
        FROM key
        WHERE (revoked OR expires_at IS DISTINCT FROM signed_expiry)
          AND coalesce(signed_expiry > now() - interval '1 day', true)
        """
    )
    return Snapshot(
        version=version,
        tenants=[
            TenantEntry(
                id=row["id"],
                name=row["name"],
                folders=to_python(row["folders"]),
                users=row["users"],
                settings=in_force(service, row["settings"]),
            )
            for row in tenants
        ],
        key_ends={row[0]: row[1] for row in key_ends},
    )
