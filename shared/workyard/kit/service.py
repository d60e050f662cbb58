"""What one running service has at hand."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog

from workyard.contracts.errors import UnavailableError
from workyard.kit.admission import Admission
from workyard.kit.broker import Link
from workyard.kit.changes import About, Change
from workyard.kit.config import Config
from workyard.kit.database import Database
from workyard.kit.directory import Directory
from workyard.kit.keys import Signer
from workyard.kit.peers import Peers
from workyard.kit.tracing import record, trace_id
from workyard.kit.wakeups import Wakeups

OUTBOX = "outbox"
RECONCILE = "reconcile"


class Service:
    def __init__(
        self, name: str, config: Config, signer: Signer, peers: Peers, session: Mapping[str, str]
    ) -> None:
        self.name = name
        self.config = config
        self.signer = signer
        self.peers = peers
        self.log = structlog.get_logger().bind(service=name)
        self.db = Database(config.database_url, name, config.pool_size, session)
        self.admission = Admission(config.pool_size)
        self.wakeups = Wakeups(config.sleep_cap)
        self.directory = Directory(
            self.db, peers, config.directory_interval, self.wakeups.ring_everyone_here
        )
        self.migrated = asyncio.Event()
        self.ready = asyncio.Event()
        self.stopping = False
        self.subscriptions = 0
        """Grows at each reconnect to the broker, before which events may have been lost."""

    def begin_to_stop(self) -> None:
        """End long polls, which would otherwise hold up the shutdown."""
        self.stopping = True
        self.wakeups.ring_everyone_here()

    async def declare_topology(self, tenants: Iterable[str]) -> None:
        """Let producers publish from now on. If the broker is down, our consumers do it later."""
        link = Link(self.config.amqp_url, f"{self.name} topology")
        with suppress(UnavailableError):
            await link.channel(tenants)
        await link.close()

    @asynccontextmanager
    async def change(self) -> AsyncIterator[Change]:
        async with self.db.transaction() as db:
            change = Change(db)
            yield change
            if change.events:
                await change.write_events()
        if change.events:
            self.wakeups.ring_here(OUTBOX)
        for topic in change.topics:
            self.wakeups.ring(topic)
        for event, about, fields in change.lines:
            self.tell(event, about, **fields)

    def tell(self, event: str, about: About, level: str = "info", **fields: Any) -> None:
        """Log something that has happened to a tenant's data."""
        if tenant := self.directory.tenants.get(about.tenant_id):
            fields["tenant"] = tenant.name
            if folder := tenant.folder_names.get(about.folder_id):
                fields["folder"] = folder
        if about.traceparent:
            record(self.name, event, about.traceparent, fields)
            fields["trace_id"] = trace_id(about.traceparent)
        getattr(self.log, level)(event, **fields)
