"""What the gateway adds to the process that it runs in."""

import hashlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from workyard.contracts.addresses import PATHS
from workyard.contracts.errors import WorkyardError
from workyard.gateway import description, proxy, reference
from workyard.kit import problems
from workyard.kit.config import Config
from workyard.kit.hosting import Extras
from workyard.kit.peers import Peers
from workyard.kit.replies import reply

type View = Callable[[str, bytes], AbstractAsyncContextManager[Sequence[BaseRoute]]]
"""Another face of the API, which it calls with its users' keys.

It is given the API's URL, and a secret that all replicas share and that cannot sign a key.
"""


@asynccontextmanager
async def open_gateway(
    views: Sequence[View], config: Config, peers: Peers
) -> AsyncIterator[Extras]:
    async def openapi(_request: Request) -> Response:
        return reply(await description.whole_api(peers))

    async def reference_page(_request: Request) -> Response:
        return reference.page(await description.whole_api(peers))

    routes: list[BaseRoute] = [Route("/openapi.json", openapi), Route("/docs", reference_page)]
    secret = hashlib.sha256(f"workyard views\0{config.secret.get_secret_value()}".encode()).digest()
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(proxy.open_session())
        for view in views:
            routes += await stack.enter_async_context(view(peers.url_of("tenancy"), secret))
        pages = Starlette(
            routes=routes,
            exception_handlers={HTTPException: problems.handle, WorkyardError: problems.handle},
        )
        yield Extras({name: proxy.Proxy(session, peers, name) for name in PATHS}, pages)
