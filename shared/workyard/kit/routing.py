"""FastAPI routes that keep users' documents exact and refuse what they do not know."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property, wraps
from typing import Any, get_origin, override

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from msgspec import Struct
from pydantic import BaseModel
from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.types import Message, Receive, Scope, Send

from workyard.contracts import limits
from workyard.contracts.addresses import API
from workyard.contracts.documents import decode_fields
from workyard.contracts.errors import InvalidError, UnavailableError, did_you_mean
from workyard.kit import admission, problems
from workyard.kit.access import Guard, identify_peer
from workyard.kit.replies import reply

type _Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class _Id(IntegerConvertor):
    regex = "[0-9]{1,18}"  # Longer numbers do not fit a bigint.


register_url_convertor("id", _Id())


class _ExactRequest(Request):
    async def json(self) -> Any:
        return decode_fields(await self.body())


def _body_size(request: Request) -> int:
    if length := request.headers.get("content-length"):
        return int(length)
    return limits.MESSAGE_BYTES if "transfer-encoding" in request.headers else 0


def _impatient(request: Request, seconds: float) -> Request:
    """Room is kept for a body from its first byte, so one that stalls has to give it back."""
    limit: float | None = seconds

    async def receive() -> Message:
        nonlocal limit
        try:
            message = await asyncio.wait_for(request.receive(), limit)
        except TimeoutError:
            raise UnavailableError("request_stalled", "The body stopped arriving.") from None
        if not message.get("more_body"):
            limit = None
        return message

    return Request(request.scope, receive)


def _replying(endpoint: Callable[..., Awaitable[Any]], status: int) -> Callable[..., Any]:
    @wraps(endpoint)
    async def replying(*arguments: Any, **named: Any) -> Response:
        value = await endpoint(*arguments, **named)
        if value is None:
            return Response(status_code=204)
        return value if isinstance(value, Response) else reply(value, status)

    return replying


class Route(APIRoute):
    """The endpoint returns a pydantic model, a msgspec struct, a response, or None for 204."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        returned = inspect.signature(endpoint).return_annotation
        structs = getattr(endpoint, "structs", (None, None))
        self.body_struct: Any = structs[0]
        self.reply_struct: Any = structs[1]
        if returned is None:
            options["status_code"] = 204
        elif not options["include_in_schema"]:
            options["response_model"] = None
        elif isinstance(kind := get_origin(returned) or returned, type) and issubclass(
            kind, Struct
        ):
            self.reply_struct = returned
            options["response_model"] = None
        super().__init__(path, _replying(endpoint, options["status_code"] or 200), **options)

    @property
    def guard(self) -> Guard | None:
        calls = (dependency.call for dependency in self.dependant.dependencies)
        return next((call for call in calls if isinstance(call, Guard)), None)

    def _query_names(self) -> set[str]:
        names = {"folder"}
        for parameter in self.dependant.query_params:
            kind = parameter.field_info.annotation
            is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
            names |= set(getattr(kind, "model_fields", ())) if is_model else {parameter.alias}
        return names

    def get_route_handler(self) -> _Handler:
        serve = self._directly() if self.body_struct else self._through_fastapi()
        known, guard = self._query_names(), self.guard

        async def handle(request: Request) -> Response:
            try:
                caller = guard.identify(request) if guard else identify_peer(request)
                request.scope["caller"] = caller
                if request.scope["query_string"] and (
                    unknown := request.query_params.keys() - known
                ):
                    name = min(unknown)
                    detail = f"Unknown query parameter {name!r}.{did_you_mean(name, known)}"
                    raise InvalidError("invalid_request", detail)
                if guard is None:
                    return await serve(request)
                service, size = request.app.state.service, _body_size(request)
                if size > admission.SMALL_BYTES:
                    request = _impatient(request, service.config.silence_limit)
                with service.admission.serving(caller.tenant_id, size):
                    return await serve(request)
            except Exception as error:
                return problems.respond(error)

        return handle

    def _through_fastapi(self) -> _Handler:
        serve = super().get_route_handler()

        async def as_json(request: Request) -> Response:
            # Every body is JSON, whatever curl calls it by default.
            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            scope = {**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}
            return await serve(_ExactRequest(scope, request.receive))

        return as_json

    def _directly(self) -> _Handler:
        guard, endpoint = self.guard, self.endpoint
        assert guard

        async def serve(request: Request) -> Response:
            response: Response = await endpoint(await guard(request), **request.path_params)
            return response

        return serve


class App(FastAPI):
    """Busy routes skip the middleware, which would cost as much as they do themselves."""

    @cached_property
    def _busy(self) -> list[tuple[Route, _Handler]]:
        routes = (route for route in self.routes if isinstance(route, Route))
        return [
            (r, r.get_route_handler()) for r in routes if r.body_struct and r.methods == {"POST"}
        ]

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only the middleware can bound a body that does not say its length.
        if scope["method"] == "POST" and any(n == b"content-length" for n, _ in scope["headers"]):
            for route, handle in self._busy:
                if match := route.path_regex.match(scope["path"]):
                    read = route.param_convertors
                    values = {n: read[n].convert(v) for n, v in match.groupdict().items()}
                    scope.update(app=self, path_params=values)
                    response = await handle(Request(scope, receive))
                    return await response(scope, receive, send)
        return await super().__call__(scope, receive, send)


def reads_own_body[F: Callable[..., Any]](body: Any, reply: Any = None) -> Callable[[F], F]:
    """Mark a busy endpoint, which skips FastAPI's parsing. The types are for OpenAPI."""

    def mark(endpoint: F) -> F:
        vars(endpoint)["structs"] = body, reply
        return endpoint

    return mark


def api_router(tag: str) -> APIRouter:
    return APIRouter(prefix=API, tags=[tag], route_class=Route)


def internal_router(service: str) -> APIRouter:
    return APIRouter(prefix=f"/internal/{service}", include_in_schema=False, route_class=Route)
