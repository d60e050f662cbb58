"""A service's copy of tenancy's directory. It runs on the stored copy while tenancy is down."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from workyard.contracts.directory import Snapshot, TenantEntry
from workyard.contracts.errors import UnavailableError
from workyard.kit.database import Database, Reader
from workyard.kit.outages import patiently
from workyard.kit.peers import Peers

_MISSED_POLLS_OF_AN_OUTAGE = 2.5


class Directory:
    def __init__(
        self, db: Database, peers: Peers, interval: float, on_change: Callable[[], None]
    ) -> None:
        self.tenants: dict[int, TenantEntry] = {}
        self.key_ends: dict[int, float] = {}
        self._db = db
        self._peers = peers
        self._interval = interval
        self._on_change = on_change
        self._version = ""
        self._unstored: bytes | None = None
        self._fetching = asyncio.Lock()
        self._fetches = 0

    def _adopt(self, document: bytes) -> None:
        snapshot = Snapshot.model_validate_json(document)
        self._version = snapshot.version
        self.tenants = {tenant.id: tenant for tenant in snapshot.tenants}
        self.key_ends = snapshot.key_ends
        self._on_change()

    async def _fetch(self) -> None:
        arrived_during = self._fetches
        async with self._fetching:
            if self._fetches > arrived_during + 1:
                return  # A fetch that began after this call has done its work.
            try:
                if changed := await self._peers.read("tenancy", "/directory", known=self._version):
                    self._adopt(changed)
                    self._unstored = changed
            finally:
                self._fetches += 1

    async def refresh(self) -> None:
        """Ask tenancy now, for a name that may be new. Without tenancy the copy stands."""
        with suppress(UnavailableError):
            await self._fetch()

    async def tenant(self, tenant_id: int) -> TenantEntry:
        if tenant_id not in self.tenants:
            await self.refresh()
        if tenant_id not in self.tenants:
            detail = "This service has not heard of the tenant yet. Try again shortly."
            raise UnavailableError("tenant_unknown", detail)
        return self.tenants[tenant_id]

    async def folder_name(self, tenant_id: int, folder_id: int) -> str | None:
        """None for the whole tenant, and for a folder that has been deleted."""
        if folder_id and folder_id not in (await self.tenant(tenant_id)).folder_names:
            await self.refresh()
        return (await self.tenant(tenant_id)).folder_names.get(folder_id)

    async def load(self) -> None:
        """Ask tenancy first: a key may have been revoked while this service was down."""
        try:
            await self._poll()
        except UnavailableError:
            stored = await self._db.fetchval("SELECT snapshot FROM directory_copy")
            if stored is None:
                raise
            self._adopt(bytes(stored))

    async def _poll(self) -> None:
        await self._fetch()
        storing = self._unstored
        await self._db.fetchval(
            """
            UPDATE directory_copy SET
                snapshot = coalesce($1, snapshot),
                steady_since = CASE WHEN polled_at < now() - make_interval(secs => $2)
                                    THEN now() ELSE steady_since END,
                polled_at = now()
            """,
            storing,
            self._interval * _MISSED_POLLS_OF_AN_OUTAGE,
        )
        if self._unstored is storing:
            self._unstored = None

    async def follow(self, is_stopping: Callable[[], bool]) -> None:
        async def poll() -> None:
            try:
                await self._poll()
            except UnavailableError:
                if not is_stopping():  # A gateway that stops has closed the port that it asks.
                    raise

        while True:
            await asyncio.sleep(self._interval)
            await patiently("directory", poll)

    async def steady_since(self, db: Reader) -> datetime | None:
        """Since when this service, its database and the gateway have all been up, if they are.

        Silence from a client proves nothing about a time when it could not have been heard.
        """
        since: datetime | None = await db.fetchval(
            "SELECT steady_since FROM directory_copy "
            "WHERE polled_at >= now() - make_interval(secs => $1)",
            self._interval * _MISSED_POLLS_OF_AN_OUTAGE,
        )
        return since
