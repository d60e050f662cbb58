"""The console's routes, as the gateway mounts them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager

from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from workyard.console.pages import (
    access,
    activity,
    calendars,
    definitions,
    items,
    jobs,
    overview,
    queues,
    sign_in,
    transactions,
    triggers,
    uploads,
)
from workyard.console.site import STATIC, Site

_PARTS = (
    *(overview, queues, transactions, items, uploads, triggers),
    *(jobs, calendars, activity, access, definitions),
)


@asynccontextmanager
async def open_view(api_url: str, secret: bytes) -> AsyncIterator[Sequence[BaseRoute]]:
    async with aclosing(Site(api_url, secret)) as site:
        yield [
            *sign_in.routes(site),
            *[*part.pages.routes(site) for part in _PARTS],
            # Any version is served: during a rollout, a page may come from another replica.
            Mount("/static/{version}", StaticFiles(directory=STATIC)),
        ]
