"""Forgetting what is older than its tenant's `history_retention`."""

from workyard.kit.database import columns
from workyard.kit.service import Service

_AT_ONCE = 1000


async def forget(service: Service, table: str, since: str, condition: str = "true") -> None:
    """Delete the rows that meet `condition` and whose column `since` is too long ago."""
    tenants = service.directory.tenants.values()
    retentions = columns([(each.id, each.settings.history_retention) for each in tenants], 2)
    statement = f"""
        WITH gone AS (
            DELETE FROM {table} WHERE ctid = ANY (ARRAY(
                SELECT old.ctid
                FROM unnest($1::bigint[], $2::float8[]) AS tenant (id, retention), LATERAL (
                    SELECT ctid FROM {table}
                    WHERE tenant_id = tenant.id AND {condition}
                      AND {since} < now() - make_interval(secs => retention)
                    LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED) AS old
                LIMIT {_AT_ONCE}))
            RETURNING 1)
        SELECT count(*) FROM gone
        """
    while await service.db.fetchval(statement, *retentions) == _AT_ONCE:
        pass
