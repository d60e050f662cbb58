"""The relay: it publishes committed events, and deletes them once the broker has confirmed."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

from workyard.contracts import limits
from workyard.contracts.documents import encode
from workyard.contracts.errors import UnavailableError
from workyard.contracts.events import Envelope
from workyard.kit import topology
from workyard.kit.broker import Link, Outgoing
from workyard.kit.loops import timer
from workyard.kit.service import OUTBOX, Service

_ROWS = 1000
_ROUND_BYTES = 8 * limits.MIB
_MESSAGE_BYTES = limits.MIB
_GATHER_SECONDS = 0.02  # Under load, many commits then share one message.


async def relay(service: Service, link: Link) -> None:
    async def publish_events(service: Service) -> None:
        while await flush(service, link):
            await asyncio.sleep(_GATHER_SECONDS)

    await timer(OUTBOX, publish_events)(service)


async def flush(service: Service, link: Link) -> int:
    """Publish one round of events, and return how many."""
    await link.channel()  # No transaction is opened while the broker is down.
    async with service.db.transaction() as db:
        rows = await db.fetch(
            """
            WITH oldest AS MATERIALIZED (
                SELECT position, pg_column_size(data) AS size FROM outbox
                ORDER BY position LIMIT $1 FOR UPDATE SKIP LOCKED
            ), taken AS (
                DELETE FROM outbox WHERE position = ANY (ARRAY(
                    SELECT position
                    FROM (SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) AS total
                          FROM oldest) AS sized
                    WHERE total - size < $2))
                RETURNING *
            )
            SELECT id, type, time, tenant_id, folder_id, subject, traceparent, data FROM taken
            """,
            _ROWS,
            _ROUND_BYTES,
        )
        groups: dict[tuple[str, str], list[bytes]] = defaultdict(list)
        for row in rows:
            event = Envelope(UUID(bytes=row[0].bytes), *row[1:])
            tenant = await service.directory.tenant(event.tenant_id)
            groups[tenant.name, event.type].append(encode(event))
        messages = [
            Outgoing(topology.PRIVATE_EXCHANGE, topology.private_routing_key(*group), body)
            for group, events in groups.items()
            for body in _arrays(events)
        ]
        if await link.publish(messages, (tenant for tenant, _ in groups)):
            raise UnavailableError("broker_refused", "RabbitMQ refused an event.")
    return len(rows)


def _arrays(events: list[bytes]) -> Iterator[bytes]:
    start = size = 0
    for end, event in enumerate(events, 1):
        size += len(event)
        if size >= _MESSAGE_BYTES or end == len(events):
            yield b"[%b]" % b",".join(events[start:end])
            start, size = end, 0
