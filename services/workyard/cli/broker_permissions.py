"""The RabbitMQ permissions that confine a user to one tenant."""

import re
from collections.abc import Iterable

from pydantic import TypeAdapter

from workyard.contracts import addresses
from workyard.contracts.directory import TenantName
from workyard.contracts.errors import InvalidError
from workyard.contracts.values import DEFAULT, check_folder_name, check_name
from workyard.kit import topology

_NOTHING = "^$"
_SERVER_NAMED = r"amq\.gen-.*"
_OUR_PREFIXES = (
    *(topology.PRIVATE_EXCHANGE, topology.service_queue("")),
    *(topology.intake_queue(""), topology.subscribers_queue("")),
    *(addresses.items_exchange(""), addresses.events_exchange("")),
)


def commands(
    tenant: str, queues: list[str], user: str, vhost: str, *, hears: bool
) -> list[list[str]]:
    try:
        TypeAdapter(TenantName).validate_python(tenant)
    except ValueError:
        detail = "A tenant's name has 1 to 40 lower-case letters, digits and hyphens."
        raise InvalidError("invalid_request", detail) from None
    items, events = addresses.items_exchange(tenant), addresses.events_exchange(tenant)
    own = [_SERVER_NAMED] if hears else []
    # Permissions cannot tell a queue from an exchange. Through an exchange of its own, bound to
    # ours, a user could publish with any routing key. So the limit to queues allows no names.
    if hears and not queues:
        own += _own_names(tenant)
    configure = _any_of(own)
    write = _any_of([re.escape(items), *own])
    read = _any_of([re.escape(events), *own] if hears else [])
    keys = "(?i)" + _any_of(map(_routing_key, queues)) if queues else ".*"
    return [
        ["rabbitmqctl", "set_permissions", "-p", vhost, user, configure, write, read],
        ["rabbitmqctl", "set_topic_permissions", "-p", vhost, user, items, keys, _NOTHING],
    ]


def _any_of(patterns: Iterable[str]) -> str:
    joined = "|".join(patterns)
    return f"^({joined})$" if joined else _NOTHING


def _own_names(tenant: str) -> list[str]:
    if tenant == "amq":
        return []  # RabbitMQ keeps that prefix for itself, and `amq.default` reaches every queue.
    start = f"{tenant}."
    ours = "|".join(re.escape(name) for name in _OUR_PREFIXES if name.startswith(start))
    return [f"{f'(?!{ours})' if ours else ''}{re.escape(start)}.*"]


def _routing_key(address: str) -> str:
    folder, queue = addresses.folder_and_queue(address)
    try:
        check_folder_name(folder)
        check_name(queue)
    except ValueError as error:
        raise InvalidError("invalid_request", f"--queue {address!r}: {error}.") from None
    start = f"({DEFAULT}/)?" if folder.lower() == DEFAULT else re.escape(f"{folder}/")
    return start + re.escape(queue)
