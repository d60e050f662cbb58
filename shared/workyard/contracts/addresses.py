"""Public names on HTTP and RabbitMQ."""

from urllib.parse import quote

from workyard.contracts import limits
from workyard.contracts.values import DEFAULT

API = "/api/v1"

PATHS = frozendict(
    {
        "item-state": ("queues", "queue-stats", "items", "reviews", "dead-letters"),
        "trigger-scheduler": ("time-triggers", "cron", "calendars"),
        "queue-monitor": ("queue-triggers",),
        "job-allocator": ("processes", "jobs", "machines", "accounts"),
        "tenancy": ("tenants", "folders", "settings", "users", "keys", "me"),
        "activity": ("alerts", "audit", "webhooks"),
    }
)
"""The first segments of each service's paths."""


def path(*segments: str | int) -> str:
    """A path below the API in which users' names stay one segment each."""
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


def items_exchange(tenant: str) -> str:
    return f"workyard.items.{tenant}"


def events_exchange(tenant: str) -> str:
    return f"workyard.events.{tenant}"


def event_routing_key(event: str, subject: str) -> str:
    return f"{event}.{subject}".encode()[: limits.ROUTING_KEY_BYTES].decode(errors="ignore")


def folder_and_queue(routing_key: str) -> tuple[str, str]:
    folder, _, queue = routing_key.rpartition("/")
    return folder or DEFAULT, queue
