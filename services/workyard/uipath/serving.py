"""The one route that takes UiPath's paths, under each of their prefixes."""

import re
from collections.abc import Sequence
from typing import Any, override

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import Receive, Scope, Send

from workyard.client.transport import Transport
from workyard.contracts.documents import encode
from workyard.contracts.errors import InvalidError, NotFoundError, WorkyardError
from workyard.uipath import failures
from workyard.uipath.endpoints import Endpoint
from workyard.uipath.visit import Visit

_SERVICE = re.compile(r"(?:(?:/[^/]+){2}(?:/orchestrator_)?)?(/(?:odata|api)/.*)", re.IGNORECASE)
_IDENTITY = re.compile(r"(?:/[^/]+){0,2}?(/identity_?/connect/.*)")
# A page of the console may have a name such as `api` in its path, but no capital after it.
_SURELY_UIPATHS = re.compile("/(?:odata|api)/[A-Z]")
_TRACEPARENT = re.compile("00-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


class Facade(BaseRoute):
    def __init__(self, endpoints: Sequence[Endpoint], api: Transport) -> None:
        self._endpoints, self._api = endpoints, api

    @override
    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        raise NoMatchFound(name, path_params)

    @override
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if found := _SERVICE.fullmatch(scope["path"]) or _IDENTITY.fullmatch(scope["path"]):
            path = found[1]
            if _SURELY_UIPATHS.match(path) or self._at(path):
                return Match.FULL, {"uipath_path": path}
        return Match.NONE, {}

    def _at(self, path: str) -> dict[str, tuple[Endpoint, re.Match[str]]]:
        return {
            endpoint.method: (endpoint, found)
            for endpoint in self._endpoints
            if (found := endpoint.pattern.fullmatch(path))
        }

    @override
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        headers = request.headers
        trace = _TRACEPARENT.fullmatch(
            headers.get("traceparent") or headers.get("x-uipath-traceparent-id", "")
        )
        visit = Visit(request, self._api, trace and trace[0])
        try:
            response = await self._serve(visit, scope["uipath_path"])
        except ClientDisconnect:
            return
        except WorkyardError as error:
            effect = visit.may_have_had_effect
            response = failures.respond(error, trace and trace[1], may_have_had_effect=effect)
        await response(scope, receive, send)

    async def _serve(self, visit: Visit, path: str) -> Response:
        method, methods = visit.request.method, self._at(path)
        if method not in methods:
            detail = f"Workyard does not serve {method} {path[:200]} of UiPath's API."
            if methods:
                raise InvalidError("method_not_allowed", detail)
            raise NotFoundError("path_not_found", detail)
        endpoint, found = methods[method]
        if endpoint.needs_key:
            await visit.begin()
        parameters = {n: int(v) if n == "id" else v for n, v in found.groupdict().items()}
        value = await endpoint.handler(visit, **parameters)
        if value is None:
            return Response(status_code=204)
        if isinstance(value, Response):
            return value
        return Response(encode(value), endpoint.status, media_type="application/json")
