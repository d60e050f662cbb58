"""A process's HTTP entrance: health, metrics, and each request to the app that owns it."""

from collections.abc import Mapping, Sequence
from urllib.parse import parse_qs

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from workyard.contracts import limits
from workyard.contracts.addresses import API, PATHS
from workyard.contracts.errors import InvalidError, UnavailableError
from workyard.kit import metrics, problems
from workyard.kit.outages import is_outage
from workyard.kit.replies import reply
from workyard.kit.service import Service

_OWNERS = frozendict({segment: name for name, segments in PATHS.items() for segment in segments})
_API = f"{API}/"
# This and /metrics are matched as they were sent, so that no other spelling passes an Ingress.
_INTERNAL = b"/internal/"


class Front:
    def __init__(
        self,
        services: Sequence[Service],
        apps: Mapping[str, ASGIApp],
        pages: ASGIApp | None,
        readings: Mapping[str, Sequence[metrics.Reading]],
    ) -> None:
        """`apps` are by service name, and `pages` gets every path outside the API."""
        self._services = services
        self._apps = apps
        self._pages = pages
        self._readings = readings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            app = self._owner(scope) or await self._outside_the_api(scope["raw_path"])
        except Exception as error:
            app = problems.respond(error)
        await app(scope, receive, send)

    def _owner(self, scope: Scope) -> ASGIApp | None:
        path: str = scope["path"]
        if path.startswith(_API):
            segment = path[len(_API) :].partition("/")[0]
            name = _OWNERS.get(segment, "")
            if segment == "dead-letters":
                asked = parse_qs(scope["query_string"].decode("latin-1")).get("service", [name])
                name = asked[-1] if asked[-1] in PATHS else name
            # Once decoded, the slash would turn part of a name into another path.
            if segment != "folders" and b"%2f" in scope["raw_path"].lower():
                raise InvalidError("invalid_request", "Only a folder's name may hold '/'.")
        elif scope["raw_path"].startswith(_INTERNAL):
            name = path[len(_INTERNAL) :].partition("/")[0]
        else:
            return None
        if name not in self._apps:
            raise HTTPException(404)
        _check_length(scope)
        return self._apps[name]

    async def _outside_the_api(self, path: bytes) -> ASGIApp:
        match path:
            case b"/healthz":
                return reply({"status": "alive"})
            case b"/readyz":
                await self._check_ready()
                return reply({"status": "ready"})
            case b"/metrics":
                text = await metrics.scrape(self._services, self._readings)
                return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
        if self._pages is None:
            raise HTTPException(404)
        return self._pages

    async def _check_ready(self) -> None:
        """The broker is not asked: without it the API still works, and events wait."""
        for service in self._services:
            if service.stopping or not service.ready.is_set():
                doing = "stopping" if service.stopping else "starting"
                raise UnavailableError(doing, f"{service.name} is {doing}.")
            try:
                await service.db.fetchval("SELECT 1")
            except Exception as error:
                if not is_outage(error):
                    raise
                detail = f"{service.name} cannot reach its database."
                raise UnavailableError("database_unavailable", detail) from None


def _check_length(scope: Scope) -> None:
    for name, value in scope["headers"]:
        if name == b"content-length" and int(value) > limits.MESSAGE_BYTES:
            raise HTTPException(413)
