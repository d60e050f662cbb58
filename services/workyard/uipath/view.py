"""What the gateway mounts."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.routing import BaseRoute

from workyard.client.transport import Transport
from workyard.uipath import (
    definitions,
    directory,
    history,
    items,
    jobs,
    logins,
    reviews,
    schedules,
    transactions,
)
from workyard.uipath.serving import Facade

ENDPOINTS = [
    *module.endpoints
    for module in (
        transactions,
        items,
        reviews,
        history,
        jobs,
        schedules,
        definitions,
        directory,
        logins,
    )
]


@asynccontextmanager
async def open_view(url: str, _secret: bytes) -> AsyncIterator[Sequence[BaseRoute]]:
    api = Transport(url, "", patience=0)
    try:
        yield [Facade(ENDPOINTS, api)]
    finally:
        await api.close()
