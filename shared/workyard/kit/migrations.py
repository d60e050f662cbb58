"""Bringing a service's schema up to date."""

from pathlib import Path

import asyncpg
import structlog

from workyard.contracts.errors import InvalidError
from workyard.kit import database

log = structlog.get_logger()

_COMMON = Path(__file__).with_name("tables")


async def migrate(url: str, service: str, folders: Path | tuple[Path, ...]) -> None:
    """Apply what is missing, all or nothing. Replicas that start at once take turns."""
    schema = database.schema_of(service)
    scripts = {
        f"{source.parent.name}/{script.stem}": script
        for source in (_COMMON, *(folders if isinstance(folders, tuple) else [folders]))
        for script in sorted(source.glob("*.sql"))
    }
    db = await database.connect(url, service)
    try:
        if (encoding := db.get_settings().server_encoding) != "UTF8":
            detail = f"The database uses {encoding}. Create it with ENCODING 'UTF8'."
            raise InvalidError("database_not_utf8", detail)
        async with db.transaction():
            await database.lock(db, "migrations")
            applied = await _applied(db, schema)
            missing = [name for name in scripts if name not in applied]
            for name in missing:
                await db.execute(scripts[name].read_text())
                await db.execute("INSERT INTO migration (name) VALUES ($1)", name)
    except asyncpg.InsufficientPrivilegeError as error:
        detail = (
            f"{service} cannot set up its schema: {error}. Let its database role create schemas, "
            f"or run CREATE SCHEMA {schema} AUTHORIZATION that_role."
        )
        raise InvalidError("database_forbidden", detail) from None
    finally:
        db.terminate()
    if missing:
        log.info("schema.migrated", schema=schema, applied=missing)


async def _applied(db: database.Connection, schema: str) -> set[str]:
    # IF NOT EXISTS would ask for the right to create schemas even when there is nothing to do.
    if not await db.fetchval("SELECT true FROM pg_namespace WHERE nspname = $1", schema):
        await db.execute(f"CREATE SCHEMA {schema}")
    await db.execute(
        f"""
        CREATE TABLE IF NOT EXISTS {schema}.migration (
            name text PRIMARY KEY,
            applied_at timestamptz NOT NULL DEFAULT now()
        )
        """
    )
    return {row["name"] for row in await db.fetch("SELECT name FROM migration")}
