"""Forgetting what is older than its tenant's `history_retention`."""

from workyard.kit.database import columns, delete_in_rounds
from workyard.kit.service import Service

_AT_ONCE = 1000


async def forget(service: Service, table: str, since: str, condition: str = "true") -> None:
    """Delete the rows that meet `condition` and whose column `since` is too long ago."""
    tenants = service.directory.tenants.values()
    retentions = columns([(each.id, each.settings.history_retention) for each in tenants], 2)
    old = f"""
        SELECT old.ctid
        FROM unnest($1::bigint[], $2::float8[]) AS tenant (id, retention), LATERAL (
            SELECT ctid FROM {table}
            WHERE tenant_id = tenant.id AND {condition}
              AND {since} < now() - make_interval(secs => retention)
            LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED) AS old
        """
    await delete_in_rounds(service.db, table, old, *retentions, at_once=_AT_ONCE)
