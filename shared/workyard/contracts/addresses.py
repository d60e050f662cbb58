"""Public names on HTTP and RabbitMQ."""

from urllib.parse import quote

from workyard.contracts.values import DEFAULT

API = "/api/v1"


def path(*segments: str | int) -> str:
    """A path below the API in which users' names stay one segment each."""
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


def items_exchange(tenant: str) -> str:
    return f"workyard.items.{tenant}"


def events_exchange(tenant: str) -> str:
    return f"workyard.events.{tenant}"


def event_routing_key(event: str, folder: str, name: str) -> str:
    return f"{event}.{folder}/{name}"


def folder_and_queue(routing_key: str) -> tuple[str, str]:
    folder, _, queue = routing_key.rpartition("/")
    return folder or DEFAULT, queue
