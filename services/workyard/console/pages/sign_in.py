"""Exchanging a key, or the ticket of a one-time link, for a session."""

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from workyard.console import links
from workyard.console.routing import check_length, open_route
from workyard.console.site import Site
from workyard.console.visit import local_address
from workyard.contracts.errors import UnauthorizedError, WorkyardError
from workyard.contracts.limits import MIB

_KEY = re.compile(r"[A-Za-z0-9._-]{1,2800}")  # A longer one would not fit a cookie.


async def _form(site: Site, request: Request) -> Response:
    asked = request.query_params
    return site.render("sign_in", ticket=asked.get("ticket"), to=asked.get("to"), error=None)


async def _sign_in(site: Site, request: Request) -> Response:
    check_length(request, MIB // 4)
    async with request.form(max_files=0) as form:
        key, ticket, to = (str(form.get(name, "")).strip() for name in ("key", "ticket", "to"))
    try:
        key = links.redeem(ticket) if ticket else key
        if not _KEY.fullmatch(key):
            raise UnauthorizedError("invalid_key", "This is not a key. Paste the whole of it.")
        # Also turns away the keys of programs, which may read none of the pages.
        await site.transport_for(key).call("GET", "/folders", params={"limit": 1})
    except WorkyardError as error:
        return site.render("sign_in", error.status, ticket=None, to=to, error=error.detail)
    response = RedirectResponse(local_address(to), 303)
    site.session.write(request, response, key)
    return response


async def _sign_out(site: Site, _request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    site.session.clear(response)
    return response


def routes(site: Site) -> list[Route]:
    return [
        open_route(site, "GET", "/sign-in", _form),
        open_route(site, "POST", "/sign-in", _sign_in),
        open_route(site, "POST", "/sign-out", _sign_out),
    ]
