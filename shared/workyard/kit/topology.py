"""Every exchange, queue and binding. Each connection declares them before it uses any."""

from aiormq.abc import AbstractChannel

from workyard.contracts import addresses, events

PRIVATE_EXCHANGE = "workyard.private"


def service_queue(service: str) -> str:
    return f"workyard.service.{service}"


def intake_queue(tenant: str) -> str:
    return f"workyard.intake.{tenant}"


def subscribers_queue(tenant: str) -> str:
    """Events on their way to the tenant's public exchange."""
    return f"workyard.outgoing.{tenant}"


def private_routing_key(tenant: str, event: str) -> str:
    return f"{tenant}.{event}"


async def _exchange(channel: AbstractChannel, name: str) -> None:
    await channel.exchange_declare(name, exchange_type="topic", durable=True)


async def _queue(channel: AbstractChannel, name: str, exchange: str, keys: list[str]) -> None:
    # By default RabbitMQ 4 drops a message after 20 deliveries, and every crash counts as one.
    await channel.queue_declare(
        name, durable=True, arguments={"x-queue-type": "quorum", "x-delivery-limit": 1_000_000}
    )
    for key in keys:
        await channel.queue_bind(name, exchange, key)


async def declare_services(channel: AbstractChannel) -> None:
    await _exchange(channel, PRIVATE_EXCHANGE)
    for service, heard in events.LISTENERS.items():
        keys = [private_routing_key("*", event.__name__) for event in heard]
        await _queue(channel, service_queue(service), PRIVATE_EXCHANGE, keys)


async def declare_tenant(channel: AbstractChannel, tenant: str) -> None:
    await _exchange(channel, addresses.events_exchange(tenant))
    keys = [private_routing_key(tenant, event.__name__) for event in events.PUBLIC]
    await _queue(channel, subscribers_queue(tenant), PRIVATE_EXCHANGE, keys)
    await _exchange(channel, addresses.items_exchange(tenant))
    # Names are matched in code: here case would matter, and '.', '*' and '#' would be syntax.
    await _queue(channel, intake_queue(tenant), addresses.items_exchange(tenant), ["#"])


def is_ours(queue: str) -> bool:
    return queue.startswith((service_queue(""), intake_queue(""), subscribers_queue("")))
