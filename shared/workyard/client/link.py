"""Calls within one folder."""

import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from msgspec import Raw, Struct

from workyard.client.transport import Transport
from workyard.contracts import limits
from workyard.contracts.documents import decode, to_python
from workyard.contracts.items import Item


class _Page(Struct):
    items: list[Raw]
    next: str | None = None


def new_request_id() -> str:
    return uuid.uuid7().hex


def parsed(item: Item[Any]) -> Item[Any]:
    item.payload, item.output = to_python(item.payload), to_python(item.output)
    return item


def item_from(reply: bytes | Raw) -> Item[Any]:
    return parsed(decode(reply, Item[Raw]))


@dataclass(frozen=True)
class Link:
    transport: Transport
    folder: str | None

    def twin(self) -> Link:
        """The same, with connections of its own."""
        return Link(self.transport.twin(), self.folder)

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        hold_open: float = 0,
        patience: float | None = None,
        **params: Any,
    ) -> bytes:
        if self.folder:
            params.setdefault("folder", self.folder)
        return await self.transport.call(
            method, path, body, params=params, wait=hold_open, patience=patience
        )

    async def entries(self, path: str, **filters: Any) -> AsyncIterator[Raw]:
        """Each entry of a list, fetched page by page. `limit` bounds them all together."""
        left: int = filters.pop("limit", None) or 2**63
        cursor = None
        while left > 0:
            size = min(left, limits.PAGE_ITEMS)
            page = decode(await self.call("GET", path, limit=size, cursor=cursor, **filters), _Page)
            for entry in page.items:
                yield entry
            left -= len(page.items)
            if not (cursor := page.next):
                return
