"""One request to UiPath's API, and the calls to Workyard's that it makes with its caller's key."""

import asyncio
import base64
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import batched
from typing import Any

from msgspec import Raw, Struct
from starlette.requests import Request

from workyard.client.transport import FOREVER, Transport
from workyard.contracts import limits
from workyard.contracts.directory import Identity
from workyard.contracts.documents import decode, decode_fields, replace_lone_surrogates
from workyard.contracts.errors import (
    ForbiddenError,
    InvalidError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
)
from workyard.contracts.filters import Comparison, write_condition
from workyard.contracts.models import Model
from workyard.contracts.uipath import key_of
from workyard.contracts.values import DEFAULT, name_key
from workyard.uipath.fields import Fields

# UiPath's Python client gives up after 30 s, and then sends the request again.
_ANSWER_WITHIN_SECONDS = 20
_NAMES_AT_ONCE = 25  # They must fit in a URL.
IDS_AT_ONCE = 500


class Listed(Struct):
    items: list[Raw]
    next: str | None
    total: int | None = None


def read[T: Model](document: bytes | Raw, kind: type[T]) -> T:
    return kind.model_validate(decode_fields(bytes(document)))


class Visit:
    def __init__(self, request: Request, api: Transport, traceparent: str | None) -> None:
        self.request = request
        self.folder = DEFAULT
        self.may_have_had_effect = False
        """Something was sent that would happen again if the client repeated its request."""
        self._api, self._traceparent = api, traceparent
        self._answer_by = asyncio.get_running_loop().time() + _ANSWER_WITHIN_SECONDS

    async def identify(self, key: str) -> None:
        """Every later call is made with this key."""
        if not (key.isascii() and key.isprintable()):
            raise UnauthorizedError("invalid_key", "This is not a Workyard key.")
        self._api = self._api.for_key(key, self._traceparent)
        self.identity = read(await self._api.call("GET", "/me"), Identity)

    async def begin(self) -> None:
        """Refuse a bad key before the body is read, and find the folder."""
        scheme, _, key = self.request.headers.get("authorization", "").partition(" ")
        await self.identify(key.strip() if scheme.lower() == "bearer" else "")
        self.folder_ids = dict(zip(self.identity.folders, self.identity.folder_ids, strict=True))
        named = {self._folder_in(*header) for header in _folder_headers(self.request.headers)}
        if len(named) > 1:
            raise InvalidError("bad_folder", "The folder headers name different folders.")
        self.folder = named.pop() if named else DEFAULT

    def _folder_in(self, form: str, text: str) -> str:
        for name, folder_id in self.folder_ids.items():
            forms = {
                "id": str(folder_id),
                "key": key_of("folder", folder_id),
                "path": name_key(name),
            }
            if forms[form] == name_key(text):
                return name
        if self.identity.whole_tenant:
            raise InvalidError("bad_folder", f"There is no folder {text!r}.")
        raise ForbiddenError("folder_forbidden", f"This key is not for folder {text!r}.")

    async def body(self) -> Fields:
        return Fields(await self._content())

    async def lenient_body(self) -> Fields:
        """A result is worth more than the exact text of its error."""
        return Fields(replace_lone_surrogates(await self._content()))

    async def _content(self) -> bytes:
        return await read_body(self.request, limits.MESSAGE_BYTES)

    async def call(self, method: str, path: str, body: Any = None, **params: Any) -> bytes:
        """For calls that have no further effect when they are repeated."""
        return await self._api.call(method, path, body, params={"folder": self.folder, **params})

    async def once(self, path: str, body: Mapping[str, Any]) -> bytes:
        """POST, and try again under one `request_id`, since the client's repeats have none."""
        request_id = self.request.headers.get("idempotency-key")
        self.may_have_had_effect = not request_id
        body = {**body, "request_id": request_id or uuid.uuid4().hex}
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._answer_by):
                params = {"folder": self.folder}
                return await self._api.call("POST", path, body, params=params, patience=FOREVER)
        raise UnavailableError("unavailable", "Workyard did not answer in time.")

    async def page(self, path: str, **params: Any) -> Listed:
        return decode(await self.call("GET", path, **params), Listed)

    async def all(self, path: str, where: str) -> list[Raw]:
        rows, cursor = [], None
        while True:
            page = await self.page(path, where=where, limit=limits.PAGE_ITEMS, cursor=cursor)
            rows += page.items
            if not (cursor := page.next):
                return rows

    async def having(self, path: str, field: str, values: Iterable[str | int]) -> list[Raw]:
        """The entries of a list in which the field has one of the values."""
        size = _NAMES_AT_ONCE if field == "name" else IDS_AT_ONCE
        rows = []
        for some in batched(set(values), size, strict=False):
            rows += await self.all(path, write_condition(Comparison(field, "in", some)))
        return rows


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            detail = f"The request is larger than {limit // 1024:,} KiB, which is the limit."
            raise TooLargeError("request_too_large", detail)
    return bytes(body)


def _folder_headers(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    try:
        encoded = base64.b64decode(headers.get("x-uipath-folderpath-encoded", ""), validate=True)
        decoded = encoded.decode("utf-16-le")
    except ValueError:
        detail = "X-UIPATH-FolderPath-Encoded is not base64 of UTF-16LE."
        raise InvalidError("bad_folder", detail) from None
    found = [
        ("id", headers.get("x-uipath-organizationunitid")),
        ("key", headers.get("x-uipath-folderkey")),
        ("path", headers.get("x-uipath-folderpath")),
        ("path", decoded),
    ]
    return [(form, text) for form, text in found if text]
