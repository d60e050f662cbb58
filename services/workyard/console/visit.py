"""One request of a signed-in user: its calls to the API, and its answer."""

from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from workyard.client.link import Link
from workyard.client.transport import Transport
from workyard.console.site import Site
from workyard.contracts import limits
from workyard.contracts.directory import Identity
from workyard.contracts.documents import to_python
from workyard.contracts.values import DEFAULT
from workyard.contracts.zones import zone_named

PAGE_ROWS = 50
_NOTICE_CHARACTERS = 220  # So that it fits a cookie in any script.


class Listing(NamedTuple):
    rows: list[Any]
    next: str | None = None


def local_address(address: str) -> str:
    """The path and query alone, so that following it never leaves the console."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return "/"
    return "/" + parts.path.lstrip("/\\") + (f"?{parts.query}" if parts.query else "")


def _zone_of(request: Request) -> tzinfo:
    try:
        return zone_named(request.cookies.get("workyard_zone", "UTC"))
    except ValueError:
        return UTC


class Visit:
    def __init__(self, site: Site, request: Request, transport: Transport, me: Identity) -> None:
        self.site, self.request, self.me = site, request, me
        self._transport = transport
        self.query = request.query_params
        self.form = FormData()
        self.zone = _zone_of(request)
        usual = DEFAULT if DEFAULT in me.folders or not me.folders else me.folders[0]
        self.folder = self.query.get("folder") or usual
        # These only keep useless buttons off the page. The API decides what is allowed.
        self.administers = me.role == "admin"
        self.operates = me.role in ("admin", "operator")
        self.reviews = me.role != "viewer"

    @property
    def link(self) -> Link:
        return Link(self._transport, self.folder)

    @property
    def name(self) -> str:
        """Names travel in the query: as a path segment, one could be taken for another route."""
        return self.query.get("name", "")

    @property
    def id(self) -> int:
        return int(self.request.path_params["id"])

    def field(self, name: str) -> str:
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def asked(self, *names: str) -> dict[str, Any]:
        """The filters that were filled in."""
        return {name: self.query[name] for name in names if self.query.get(name)}

    def instant(self, typed: str) -> str:
        """A time typed in the viewer's zone. The API refuses what cannot be read."""
        try:
            return datetime.fromisoformat(typed).replace(tzinfo=self.zone).isoformat()
        except ValueError:
            return typed

    async def send(self, method: str, path: str, body: Any = None, /, **params: Any) -> Any:
        reply = await self.link.call(method, path, body, **params)
        return to_python(reply) if reply else None

    async def get(self, path: str, /, **params: Any) -> Any:
        return await self.send("GET", path, **params)

    async def page(self, path: str, /, **params: Any) -> Listing:
        """The page of a list that the address asks for."""
        page = await self.get(path, limit=PAGE_ROWS, cursor=self.query.get("cursor"), **params)
        return Listing(page["items"], page["next"])

    async def first(self, path: str, limit: int = limits.PAGE_ITEMS, /, **params: Any) -> Listing:
        page = await self.get(path, limit=limit, **params)
        return Listing(page["items"], page["next"])

    async def names(self, path: str) -> list[str]:
        return [to_python(entry)["name"] async for entry in self.link.entries(path)]

    def url(self, path: str, /, **params: Any) -> str:
        given = {"folder": self.folder} | params
        return f"{path}?{urlencode({n: v for n, v in given.items() if v not in (None, '')})}"

    def here(self, path: str | None = None, /, **changes: Any) -> str:
        """This page's address, or another with the same filters."""
        return self.url(path or self.request.url.path, **dict(self.query) | changes)

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        # A page that refreshes itself must not swallow the notice that another is about to show.
        is_refresh = "x-workyard-script" in self.request.headers
        notice = None if is_refresh else self.site.notice.read(self.request)
        response = self.site.render(template, status, v=self, notice=notice, **values)
        if notice:
            self.site.notice.clear(response)
        return response

    def done(self, message: str, to: str | None = None, *, well: bool = True) -> Response:
        """Go to a page, by default the one that sent the form, and say what happened."""
        back = local_address(self.request.headers.get("referer", "/"))
        response = RedirectResponse(to or back, 303)
        text = message[:_NOTICE_CHARACTERS] + "…" * (len(message) > _NOTICE_CHARACTERS)
        self.site.notice.write(self.request, response, {"text": text, "well": well})
        return response
