"""Every failure of a request, as a problem document."""

from http import HTTPStatus

import asyncpg
import structlog
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from workyard.contracts.documents import encode
from workyard.contracts.errors import Problem, WorkyardError
from workyard.contracts.models import explain
from workyard.kit.outages import is_outage

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_HEADERS = frozendict({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}})
_FROM_THE_ROUTER = frozendict(
    {
        404: ("path_not_found", "There is no such path. The API is described at /docs."),
        405: ("method_not_allowed", "This path does not take that method."),
        413: ("request_too_large", "The request is larger than 16 MiB, which is the limit."),
    }
)


def _problem(error: Exception) -> Problem:
    match error:
        case WorkyardError():
            return Problem(error.status, error.code, error.detail, errors=error.errors)
        case RequestValidationError():
            fields = [{**each, "loc": each["loc"][1:] or each["loc"]} for each in error.errors()]
            return Problem(422, "invalid_request", explain(fields))
        case HTTPException(__cause__=WorkyardError() as cause):
            return _problem(cause)
        case HTTPException(status_code=status):
            return Problem(status, *_FROM_THE_ROUTER.get(status, ("bad_request", error.detail)))
        case ClientDisconnect():
            return Problem(400, "request_cut_short", "The request ended before its body did.")
        case asyncpg.CharacterNotInRepertoireError():
            return Problem(422, "invalid_request", "Names cannot hold the NUL character.")
    if is_outage(error):
        return Problem(503, "unavailable", "The database cannot be reached. Try again shortly.")
    log.error("request.failed", exc_info=error)
    return Problem(500, "internal_error", "Workyard failed on this request. Its log says where.")


def respond(error: Exception) -> Response:
    problem = _problem(error)
    problem.title = HTTPStatus(problem.status).phrase
    headers = {**_HEADERS.get(problem.status, {}), **(getattr(error, "headers", None) or {})}
    return Response(encode(problem), problem.status, headers, MEDIA_TYPE)


async def handle(_request: Request, error: Exception) -> Response:
    return respond(error)
