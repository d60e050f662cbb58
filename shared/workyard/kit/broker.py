"""Connections to RabbitMQ."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, NoReturn

import aio_pika
import aiormq
from aio_pika.abc import AbstractConnection
from aio_pika.exceptions import DeliveryError
from aiormq.abc import AbstractChannel
from pamqp import decode
from pamqp.commands import Basic

from workyard.contracts.errors import UnavailableError
from workyard.kit import topology
from workyard.kit.config import Connections, load
from workyard.kit.outages import cause

_CONNECT_SECONDS = 5
_CALL_SECONDS = 20
_PERSISTENT = 2


def _tolerate(kind: str, instead: Callable[[bytes], tuple[int, Any]]) -> None:
    strict = decode.METHODS[kind]

    def lenient(data: bytes) -> tuple[int, Any]:
        try:
            return strict(data)
        except ValueError, OverflowError, OSError:
            return instead(data)

    decode.METHODS[kind] = lenient


# A property that pamqp cannot read would drop the connection, again at every redelivery.
_tolerate("shortstr", lambda d: (d[0] + 1, d[1 : d[0] + 1].decode(errors="backslashreplace")))
_tolerate("timestamp", lambda _: (8, datetime.fromtimestamp(0, UTC)))
_tolerate("table", lambda d: (4 + int.from_bytes(d[:4]), {}))


class Outgoing(NamedTuple):
    exchange: str
    routing_key: str
    body: bytes
    content_type: str = "application/json"
    message_id: str | None = None
    correlation_id: str | None = None


class Link:
    """One connection with one channel, opened on demand and dropped at the first failure.

    Use one link to publish and another to consume: a broker alarm stalls all that publish.
    """

    def __init__(self, url: str, purpose: str) -> None:
        self._url = url
        self._purpose = purpose
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None
        self._declared: set[str] = set()

    async def channel(self, tenants: Iterable[str] = ()) -> AbstractChannel:
        """An open channel, on a broker that has the services' and these tenants' topology."""
        try:
            if self._channel is None or self._channel.is_closed:
                await self.close()
                self._connection = await aio_pika.connect(
                    self._url,
                    timeout=_CONNECT_SECONDS,
                    heartbeat=round(load(Connections).silence_limit / 2),
                    client_properties={"connection_name": f"workyard {self._purpose}"},
                )
                async with asyncio.timeout(_CALL_SECONDS):
                    self._channel = await (await self._connection.channel()).get_underlay_channel()
                    await topology.declare_services(self._channel)
            for tenant in set(tenants) - self._declared:
                async with asyncio.timeout(_CALL_SECONDS):
                    await topology.declare_tenant(self._channel, tenant)
                self._declared.add(tenant)
        except BaseException as error:
            await self._fail(error)
        return self._channel

    async def publish(self, messages: Sequence[Outgoing], tenants: Iterable[str] = ()) -> int:
        """Wait for the broker's answers, and return how many messages some queue refused."""
        channel = await self.channel(tenants)
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                answers = await asyncio.gather(
                    *(_publish(channel, message) for message in messages), return_exceptions=True
                )
            for answer in answers:
                if isinstance(answer, BaseException) and not isinstance(answer, DeliveryError):
                    raise answer
        except BaseException as error:
            await self._fail(error)
        return sum(isinstance(answer, DeliveryError) for answer in answers)

    async def _fail(self, error: BaseException) -> NoReturn:
        await self.close()
        raise as_outage(error)

    async def close(self) -> None:
        connection, self._connection, self._channel = self._connection, None, None
        self._declared.clear()
        if connection is not None:
            with suppress(Exception):
                await asyncio.wait_for(connection.close(), 1)


def as_outage(error: BaseException) -> BaseException:
    """aiormq ends the calls of a lost channel by cancelling them, which is not our shutdown."""
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
        return error
    return UnavailableError("broker_unavailable", f"RabbitMQ: {cause(error)}")


async def _publish(channel: AbstractChannel, message: Outgoing) -> None:
    assert isinstance(channel, aiormq.Channel)
    await channel.basic_publish(
        message.body,
        exchange=message.exchange,
        routing_key=message.routing_key,
        properties=Basic.Properties(
            content_type=message.content_type,
            delivery_mode=_PERSISTENT,
            message_id=message.message_id,
            correlation_id=message.correlation_id,
        ),
        wait=False,  # for the socket; it still waits for the confirm
    )
