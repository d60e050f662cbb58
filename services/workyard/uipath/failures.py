"""Workyard's refusals, as UiPath's clients expect them."""

from starlette.responses import JSONResponse, Response

from workyard.contracts.errors import InvalidError, UnavailableError, WorkyardError

_BAD_REQUEST = 1000
_BY_CODE = frozendict(
    name_in_use=(409, 1001),
    duplicate_reference=(409, 1016),
    bad_folder=(400, 1100),
    reference_required=(400, 1850),
    method_not_allowed=(405, _BAD_REQUEST),
)
_BY_STATUS = frozendict({401: 0, 403: 0, 404: 1002, 500: 0, 503: 0})
_HEADERS = frozendict({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}})
_UNKNOWN_EFFECT = " The request may or may not have had its effect: look before sending it again."


def respond(error: WorkyardError, trace_id: str | None, *, may_have_had_effect: bool) -> Response:
    status, message = 400 if isinstance(error, InvalidError) else error.status, error.detail
    if may_have_had_effect and isinstance(error, UnavailableError):
        status, message = 500, message + _UNKNOWN_EFFECT  # UiPath's clients repeat after a 503.
    status, code = _BY_CODE.get(error.code) or (status, _BY_STATUS.get(status, _BAD_REQUEST))
    body = {"message": message, "errorCode": code, "traceId": trace_id}
    return JSONResponse(body, status, _HEADERS.get(status))
