"""What the gateway adds to the process that it runs in."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from workyard.contracts.addresses import PATHS
from workyard.contracts.errors import WorkyardError
from workyard.gateway import description, proxy
from workyard.kit import problems
from workyard.kit.config import Config
from workyard.kit.hosting import Extras
from workyard.kit.peers import Peers
from workyard.kit.routing import reply


@asynccontextmanager
async def gateway(_config: Config, peers: Peers) -> AsyncIterator[Extras]:
    async def openapi(_request: Request) -> Response:
        return reply(await description.whole_api(peers))

    pages = Starlette(
        routes=[Route("/openapi.json", openapi)],
        exception_handlers={HTTPException: problems.handle, WorkyardError: problems.handle},
    )
    async with proxy.open_session() as session:
        yield Extras({name: proxy.Proxy(session, peers, name) for name in PATHS}, pages)
