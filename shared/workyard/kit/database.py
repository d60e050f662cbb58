"""Connections to one service's schema."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

import asyncpg
from asyncpg import Record
from msgspec import Raw

from workyard.contracts.documents import encode
from workyard.kit import shares
from workyard.kit.config import Connections, load

type Connection = asyncpg.Connection[Record] | asyncpg.pool.PoolConnectionProxy[Record]

CONNECT_SECONDS = 10
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"'})


def schema_of(service: str) -> str:
    return service.replace("-", "_")


def _session(service: str, settings: Mapping[str, str]) -> dict[str, str]:
    silence = f"{load(Connections).silence_limit:.0f}s"
    return {
        "application_name": f"workyard {service}",
        "search_path": schema_of(service),
        "timezone": "UTC",
        "jit": "off",
        # A replica that is frozen or cut off must not hold its locks for ever, whether the
        # server is waiting for its next statement or for it to read a reply.
        "idle_in_transaction_session_timeout": silence,
        "tcp_user_timeout": silence,
        "tcp_keepalives_idle": silence,
        **settings,
    }


async def connect(url: str, service: str, **settings: str) -> asyncpg.Connection[Record]:
    """A connection outside the pool."""
    session = _session(service, settings)
    return await asyncpg.connect(url, timeout=CONNECT_SECONDS, server_settings=session)


async def _keep_json_unparsed(connection: Connection) -> None:
    await connection.set_type_codec(
        "json", schema="pg_catalog", encoder=bytes, decoder=Raw, format="binary"
    )


async def _nothing_to_reset(_connection: Connection) -> None:
    """Sessions hold no state of their own, so a release needs no round trip."""


class _Pooled(asyncpg.Connection):
    async def close(self, *, timeout: float | None = None) -> None:
        """The pool closes connections that may be silent, so it must not wait for an answer."""
        self.terminate()


class Database:
    """A pool that connects on demand and never waits without a limit."""

    def __init__(self, url: str, service: str, size: int, settings: Mapping[str, str]) -> None:
        # Long enough to wait out a silent replica's locks.
        query_seconds = 2 * load(Connections).silence_limit
        self._pool = asyncpg.create_pool(
            url,
            connection_class=_Pooled,
            min_size=0,
            max_size=size,
            timeout=CONNECT_SECONDS,
            command_timeout=query_seconds,
            max_queries=10**12,
            max_cacheable_statement_size=0,
            server_settings=_session(
                service, {"statement_timeout": f"{query_seconds + 1:.0f}s", **settings}
            ),
            init=_keep_json_unparsed,
            reset=_nothing_to_reset,
        )

    async def open(self) -> None:
        await self._pool

    def close(self) -> None:
        self._pool.terminate()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        share = shares.current.get()
        async with (
            share.turn(CONNECT_SECONDS) if share else nullcontext(),
            self._pool.acquire(timeout=CONNECT_SECONDS) as connection,
        ):
            try:
                yield connection
            except TimeoutError:
                await self._give_up(connection)
                raise

    async def _give_up(self, connection: Connection) -> None:
        """Connections go silent together, and each would cost its next user a whole timeout."""
        with suppress(asyncpg.InterfaceError):  # It has been closed already.
            connection.terminate()
        await self._pool.expire_connections()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as connection, connection.transaction():
            try:
                yield connection
            except TimeoutError:
                await self._give_up(connection)  # A rollback would wait as long again.
                raise

    async def fetch(self, query: str, *arguments: Any) -> list[Record]:
        async with self.connection() as connection:
            return await connection.fetch(query, *arguments)

    async def fetchrow(self, query: str, *arguments: Any) -> Record | None:
        async with self.connection() as connection:
            return await connection.fetchrow(query, *arguments)

    async def fetchval(self, query: str, *arguments: Any) -> Any:
        async with self.connection() as connection:
            return await connection.fetchval(query, *arguments)


type Reader = Connection | Database


async def lock(db: Connection, *names: str) -> None:
    """Hold these names until the transaction ends. They are sorted, so holders cannot deadlock."""
    await db.execute(
        """
        SELECT pg_advisory_xact_lock(hashtextextended(current_setting('search_path') || name, 0))
        FROM unnest($1::text[]) AS name
        """,
        sorted(set(names)),
    )


async def delete_in_rounds(
    db: Database, table: str, select: str, *arguments: Any, at_once: int
) -> None:
    """Delete the rows whose `ctid` the query selects, each round in a transaction of its own."""
    statement = f"""
        WITH gone AS (
            DELETE FROM {table} WHERE ctid = ANY (ARRAY({select} LIMIT {at_once})) RETURNING 1)
        SELECT count(*) FROM gone
        """
    while await db.fetchval(statement, *arguments) == at_once:
        pass


def columns(rows: list[tuple[Any, ...]], width: int) -> list[tuple[Any, ...]]:
    """Turn rows into one array per column, for `unnest`."""
    return list(zip(*rows, strict=True)) or [()] * width


def array_text(values: Sequence[int | str | None]) -> str:
    """An array for `$n::text::type[]`. asyncpg takes five times as long over each element."""
    text = encode(values).decode()
    if "\\" not in text:
        return f"{{{text[1:-1]}}}"
    # JSON's escapes are not PostgreSQL's.
    parts = ("null" if each is None else f'"{str(each).translate(_ESCAPES)}"' for each in values)
    return f"{{{','.join(parts)}}}"
