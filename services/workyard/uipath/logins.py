"""UiPath's logins. The secret or the password is a Workyard key, and so is the token."""

from urllib.parse import parse_qsl

from starlette.responses import JSONResponse, Response

from workyard.contracts.errors import UnauthorizedError
from workyard.uipath.endpoints import Endpoints
from workyard.uipath.fields import Fields
from workyard.uipath.visit import Visit, read_body

endpoints = Endpoints()

_LOGIN_BYTES = 64 * 1024
_ASK_AGAIN_AFTER_SECONDS = 3600
_NOT_CACHED = frozendict({"Cache-Control": "no-store"})


@endpoints.on("POST", "/identity_/connect/token", needs_key=False)
@endpoints.on("POST", "/identity/connect/token", needs_key=False)
async def give_token(visit: Visit) -> Response:
    """Its errors are OAuth's."""
    body = await read_body(visit.request, _LOGIN_BYTES)
    form = dict(parse_qsl(body.decode("latin-1")))
    if form.get("grant_type") != "client_credentials":
        return _oauth_error("unsupported_grant_type", "grant_type must be client_credentials.")
    key = form.get("client_secret", "")
    try:
        await visit.identify(key)
    except UnauthorizedError as error:
        return _oauth_error("invalid_client", f"client_secret is a Workyard key. {error.detail}")
    token = {"access_token": key, "expires_in": _ASK_AGAIN_AFTER_SECONDS, "token_type": "Bearer"}
    return JSONResponse(token, headers=_NOT_CACHED)


def _oauth_error(code: str, description: str) -> Response:
    return JSONResponse({"error": code, "error_description": description}, 400)


@endpoints.on("POST", "/api/Account/Authenticate", needs_key=False)
async def authenticate(visit: Visit) -> Response:
    key = Fields(await read_body(visit.request, _LOGIN_BYTES)).need("password", str)
    await visit.identify(key)
    return JSONResponse({"result": key, "success": True, "error": None}, headers=_NOT_CACHED)
