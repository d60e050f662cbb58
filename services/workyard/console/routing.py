"""What stands before every page: the origin, the session and the size of the form."""

from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlencode

from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from workyard.console.site import Site
from workyard.console.visit import Visit, local_address
from workyard.contracts.directory import Identity
from workyard.contracts.errors import (
    ForbiddenError,
    TooLargeError,
    UnauthorizedError,
    WorkyardError,
)
from workyard.contracts.limits import MIB

type Page = Callable[[Visit], Awaitable[Response]]
type OpenPage = Callable[[Site, Request], Awaitable[Response]]

FORM_BYTES = 8 * MIB  # A payload of 1 MiB, indented and percent-encoded.

_HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
        "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
)


def _check_origin(request: Request) -> None:
    """Against forged forms: browsers say where a request comes from, and no page can alter it."""
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:  # That header is sent only over HTTPS and to loopback.
        is_ours = request.headers.get("origin", "").partition("://")[2] == request.url.netloc
    if not is_ours:
        raise ForbiddenError("foreign_form", "This form was not sent from the console's own pages.")


def check_length(request: Request, most: int) -> None:
    """Browsers state a form's length, and the server reads no more than is stated."""
    stated = int(request.headers.get("content-length", 0))
    if stated > most or "transfer-encoding" in request.headers:
        detail = f"This form must state its length, and take at most {most / MIB:g} MiB."
        raise TooLargeError("form_too_large", detail)


def open_route(site: Site, method: str, path: str, page: OpenPage) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if method == "POST":
                _check_origin(request)
            response = await page(site, request)
        except UnauthorizedError:
            wanted = request.headers.get("referer", "/") if method == "POST" else str(request.url)
            response = RedirectResponse(f"/sign-in?{urlencode({'to': local_address(wanted)})}", 303)
        except WorkyardError as error:
            response = site.render("trouble", error.status, error=error)
        except ClientDisconnect:
            response = Response(status_code=400)
        response.headers.update(_HEADERS)
        return response

    return Route(path, endpoint, methods=[method])


async def _signed_in(page: Page, most_bytes: int, site: Site, request: Request) -> Response:
    if not (key := site.session.read(request)):
        raise UnauthorizedError("signed_out", "Sign in first.")
    transport = site.transport_for(key)
    me = Identity.model_validate_json(await transport.call("GET", "/me"))
    visit = Visit(site, request, transport, me)
    try:
        check_length(request, most_bytes)
        async with request.form(max_files=1, max_fields=2000, max_part_size=FORM_BYTES) as form:
            visit.form = form
            return await page(visit)
    except UnauthorizedError:
        raise
    except WorkyardError as error:
        if request.method == "POST" and "x-workyard-script" not in request.headers:
            return visit.done(error.detail, well=False)
        return visit.show("refusal", error.status, error=error)


class Pages:
    """Pages that need a session."""

    def __init__(self) -> None:
        self._pages: list[tuple[str, str, OpenPage]] = []

    def get(self, path: str) -> Callable[[Page], Page]:
        return partial(self._add, "GET", path, 0)

    def post(self, path: str, most_bytes: int = FORM_BYTES) -> Callable[[Page], Page]:
        return partial(self._add, "POST", path, most_bytes)

    def _add(self, method: str, path: str, most_bytes: int, page: Page) -> Page:
        self._pages.append((method, path, partial(_signed_in, page, most_bytes)))
        return page

    def routes(self, site: Site) -> list[Route]:
        return [open_route(site, *page) for page in self._pages]
