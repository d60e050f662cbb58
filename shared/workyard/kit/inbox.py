"""Consuming a queue. A message is acknowledged only after its effect has been committed."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from aiormq.abc import AbstractChannel, DeliveredMessage
from pamqp.commands import Basic

from workyard.contracts.values import storable
from workyard.kit.broker import Link, as_outage
from workyard.kit.outages import patiently
from workyard.kit.service import RECONCILE, Service
from workyard.kit.tracing import valid_traceparent

type Handler = Callable[[list[Delivery]], Awaitable[None]]

_BEFORE_RECONNECTING_SECONDS = 0.2


@dataclass(frozen=True)
class Delivery:
    routing_key: str
    body: bytes
    message_id: str | None = None
    traceparent: str | None = None
    redelivered: bool = False
    reply_to: str | None = None
    correlation_id: str | None = None

    @cached_property
    def digest(self) -> str:
        heading = repr((self.routing_key, self.message_id)).encode()
        return hashlib.sha256(heading + self.body).hexdigest()[:32]


def _delivery(message: DeliveredMessage) -> Delivery:
    properties = message.header.properties
    return Delivery(
        routing_key=storable(message.routing_key or ""),
        body=message.body,
        message_id=(properties.message_id or "").replace("\0", r"\x00") or None,
        traceparent=valid_traceparent((properties.headers or {}).get("traceparent")),
        redelivered=bool(message.redelivered),
        reply_to=properties.reply_to,
        correlation_id=properties.correlation_id,
    )


async def consume(
    service: Service, queue: str, handle: Handler, *, prefetch: int, tenants: Iterable[str] = ()
) -> None:
    """Pass what has arrived to `handle`, in order, for ever.

    `handle` waits out outages and keeps what it cannot accept as a dead letter. Meanwhile the
    messages stay unacknowledged, so an outage uses up none of their deliveries.
    """
    link = Link(service.config.amqp_url, queue)

    async def subscribe() -> tuple[AbstractChannel, asyncio.Queue[DeliveredMessage]]:
        await link.close()
        channel = await link.channel(tenants)
        arrived: asyncio.Queue[DeliveredMessage] = asyncio.Queue()

        async def receive(message: DeliveredMessage) -> None:
            with suppress(asyncio.QueueShutDown):
                arrived.put_nowait(message)

        def lost(_cause: object) -> None:
            arrived.shutdown(immediate=True)

        channel.closing.add_done_callback(lost)
        channel.on_consumer_cancel_callbacks.add(lost)
        try:
            await channel.basic_qos(prefetch_count=prefetch, timeout=10)
            await channel.basic_consume(queue, receive, timeout=10)
        except BaseException as error:
            raise as_outage(error) from None
        return channel, arrived

    try:
        while True:
            channel, arrived = await patiently(queue, subscribe)
            service.subscriptions += 1
            service.wakeups.ring_here(RECONCILE)
            with suppress(asyncio.QueueShutDown, _AcknowledgementLost):
                while True:
                    batch = [await arrived.get()]
                    batch += [arrived.get_nowait() for _ in range(arrived.qsize())]
                    await handle([_delivery(message) for message in batch])
                    await _acknowledge(channel, batch[-1])
            await asyncio.sleep(_BEFORE_RECONNECTING_SECONDS)
    finally:
        await link.close()


class _AcknowledgementLost(Exception):
    """The messages will come again, which every handler is ready for."""


async def _acknowledge(channel: AbstractChannel, last: DeliveredMessage) -> None:
    assert isinstance(last.delivery, Basic.Deliver)
    try:
        async with asyncio.timeout(10):
            await channel.basic_ack(last.delivery.delivery_tag or 0, multiple=True)
    except BaseException as error:
        if as_outage(error) is error:
            raise
        raise _AcknowledgementLost from None
