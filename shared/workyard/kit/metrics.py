"""Prometheus metrics. They are read from the tables at each scrape, so busy paths pay nothing."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from prometheus_client import Metric, generate_latest

from workyard.kit import outages
from workyard.kit.service import Service

_READ_SECONDS = 5  # Prometheus gives a scrape ten.


class Reading(NamedTuple):
    """A query and what its columns mean. The other columns are labels.

    `tenant_id` and `folder_id` become names. A column that ends in `_total` is a counter.
    """

    query: str
    meanings: Mapping[str, str]


_OF_EVERY_SERVICE = (
    Reading(
        """
        SELECT coalesce(extract(epoch FROM now() - (
            SELECT time FROM outbox ORDER BY position LIMIT 1)), 0) AS outbox_lag_seconds
        """,
        {"outbox_lag_seconds": "Age of the oldest event that the broker has not confirmed"},
    ),
    Reading(
        "SELECT tenant_id, count(*) AS dead_letters FROM dead_letter GROUP BY tenant_id",
        {"dead_letters": "Messages that could not be accepted"},
    ),
)


class _Scrape:
    def __init__(self) -> None:
        self._metrics: dict[str, Metric] = {}

    def add(self, name: str, meaning: str, labels: dict[str, str], value: Any) -> None:
        name = f"workyard_{name}"
        if name not in self._metrics:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._metrics[name] = Metric(name.removesuffix("_total"), meaning, kind)
        self._metrics[name].add_sample(name, labels, float(value))

    def collect(self) -> Iterable[Metric]:
        return self._metrics.values()


async def scrape(services: Sequence[Service], readings: Mapping[str, Sequence[Reading]]) -> bytes:
    found = _Scrape()
    await asyncio.gather(*(_measure(found, each, readings[each.name]) for each in services))
    return generate_latest() + generate_latest(found)


async def _measure(found: _Scrape, service: Service, readings: Sequence[Reading]) -> None:
    own = {"service": service.name}
    found.add("hold", "1 while WORKYARD_HOLD is set", own, service.config.hold)
    for dependency in outages.DEPENDENCIES:
        labels = own | {"dependency": dependency}
        is_down = outages.is_awaited(service.name, dependency)
        found.add("outage", "1 while the service waits for the dependency", labels, is_down)
    was_read = service.ready.is_set()
    try:
        async with asyncio.timeout(_READ_SECONDS):
            for query, meanings in (*_OF_EVERY_SERVICE, *readings) if was_read else ():
                for row in await service.db.fetch(query):
                    fields = dict(row.items())
                    values = {name: fields.pop(name) for name in meanings}
                    labels = own | _named(service, fields)
                    for name, value in values.items():
                        found.add(name, meanings[name], labels, value)
    except Exception as error:
        if not outages.is_outage(error):
            raise
        was_read = False
    found.add("tables_read", "0 if this scrape could not read the database", own, was_read)


def _named(service: Service, labels: dict[str, Any]) -> dict[str, str]:
    """An id stands in for a name that this replica does not know, so that series stay apart."""
    if "tenant_id" in labels:
        tenant_id = labels.pop("tenant_id")
        tenant = service.directory.tenants.get(tenant_id)
        labels["tenant"] = tenant.name if tenant else str(tenant_id or "")
        if folder_id := labels.pop("folder_id", None):
            labels["folder"] = (tenant and tenant.folder_names.get(folder_id)) or str(folder_id)
    return labels
