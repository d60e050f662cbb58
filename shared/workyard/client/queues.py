"""One queue, and its items."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Any, Literal, Unpack

from msgspec import Raw

from workyard.client import working
from workyard.client.handlers import When, instant
from workyard.client.link import Link, item_from, new_request_id, parsed
from workyard.client.uploads import Row, Upload
from workyard.client.working import Handler, WorkOptions, WorkSummary
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import EMPTY_OBJECT, decode, encode
from workyard.contracts.items import (
    BatchReply,
    Claim,
    ClaimReply,
    ErrorType,
    Failure,
    Item,
    NewItem,
    OnError,
    Postponement,
    Priority,
    Progress,
    ReferencePrefix,
    Renewal,
    RenewalReply,
    Report,
)
from workyard.contracts.values import HOUR, seconds, storable
lazy from workyard.contracts.item_admin import BulkReply
lazy from workyard.contracts.queues import Queue, QueueStats


class AsyncQueue:
    def __init__(self, link: Link, name: str) -> None:
        self.link = link
        self.name = name
        self._path = path("queues", name)

    async def define(self, /, **settings: Any) -> Queue:
        """Create the queue, or replace its settings."""
        return Queue.model_validate_json(await self.link.call("PUT", self._path, settings))

    async def pause(self) -> None:
        await self.link.call("POST", f"{self._path}/pause")

    async def resume(self) -> None:
        await self.link.call("POST", f"{self._path}/resume")

    async def stats(self) -> QueueStats:
        return QueueStats.model_validate_json(await self.link.call("GET", f"{self._path}/stats"))

    async def add(
        self,
        payload: Any = EMPTY_OBJECT,
        *,
        reference: str | None = None,
        priority: Priority = "normal",
        defer_until: When | None = None,
        deadline: When | None = None,
        key: str | None = None,
        start: bool = False,
        request_id: str | None = None,
    ) -> Item[Any]:
        item = NewItem(
            *(Raw(encode(payload)), reference, priority, instant(defer_until), instant(deadline)),
            *(key, start, request_id or new_request_id()),
        )
        return item_from(await self.link.call("POST", f"{self._path}/items", item))

    async def add_many(
        self,
        items: Iterable[Row] | AsyncIterable[Row],
        *,
        on_error: OnError = "reject_all",
        batch_size: int = limits.BATCH_ITEMS,
    ) -> BatchReply:
        """Add rows such as `{"payload": ..., "reference": ...}`. `reject_all` covers one batch."""
        upload = Upload(self.link, self.name, on_error, batch_size)
        try:
            if isinstance(items, AsyncIterable):
                async for row in items:
                    if (batch := upload.gather(row)) and not await upload.send(batch):
                        break
            else:
                for row in items:
                    if (batch := upload.gather(row)) and not await upload.send(batch):
                        break
            return await upload.finish()
        finally:
            await upload.settle()

    async def items(self, /, **filters: Any) -> AsyncIterator[Item[Any]]:
        """Oldest first. The filters are those of the API, such as `status` and `key`."""
        async for entry in self.link.entries(f"{self._path}/items", **filters):
            yield item_from(entry)

    async def bulk(
        self,
        action: Literal["retry", "delete", "set_priority"],
        *,
        ids: Sequence[int] | None = None,
        filter: dict[str, Any] | None = None,
        priority: Priority | None = None,
    ) -> BulkReply:
        body = {"action": action, "ids": ids, "filter": filter, "priority": priority}
        address = f"{self._path}/items/bulk"
        reply = await self.link.call("POST", address, body, hold_open=HOUR, patience=0)
        return BulkReply.model_validate_json(reply)

    async def work(self, handler: Handler, **options: Unpack[WorkOptions]) -> WorkSummary:
        """Run `handler` on each item, until the queue is empty or the job is told to stop."""
        return await working.work_async(self.link.twin(), self.name, handler, **options)

    async def claim(
        self,
        limit: int = 1,
        *,
        wait: float | str = 0,
        lease: float | str | None = None,
        reference: str | None = None,
        reference_prefix: str | None = None,
    ) -> list[Item[Any]]:
        """Take items, to finish them with the methods below. Only `work` renews claims."""
        wanted = ReferencePrefix(reference_prefix) if reference_prefix else reference
        claim = Claim[Report](limit, wait, lease, new_request_id(), wanted)
        reply = await self.link.call("POST", f"{self._path}/claim", claim, hold_open=seconds(wait))
        return [parsed(item) for item in decode(reply, ClaimReply).items]

    async def succeed(
        self, item: Item[Any], output: Any = None, *, follow_ups: Sequence[dict[str, Any]] = ()
    ) -> Item[Any]:
        result = {"status": "successful", "output": output, "follow_ups": follow_ups}
        return await self._about(item, "result", result | {"claim": item.claim})

    async def fail(
        self, item: Item[Any], type: ErrorType, reason: str, details: str | None = None
    ) -> Item[Any]:
        error = Failure(type, storable(reason), details and storable(details))
        result = {"status": "failed", "error": error, "claim": item.claim}
        return await self._about(item, "result", result)

    async def postpone(
        self, item: Item[Any], until: When | None = None, *, deadline: When | None = None
    ) -> Item[Any]:
        postponement = Postponement(item.claim, instant(until), instant(deadline))
        return await self._about(item, "postpone", postponement)

    async def progress(self, item: Item[Any], text: str) -> Item[Any]:
        return await self._about(item, "progress", Progress(storable(text), item.claim))

    async def renew(self, items: Sequence[Item[Any]]) -> list[Item[Any]]:
        """Give a sign of life. Return the items that are still held."""
        renewal = Renewal([item.claim for item in items if item.claim])
        lost = set(decode(await self.link.call("POST", "/items/renew", renewal), RenewalReply).lost)
        return [item for item in items if item.claim and item.claim not in lost]

    async def _about(self, item: Item[Any], action: str, body: Any) -> Item[Any]:
        return item_from(await self.link.call("POST", path("items", item.id, action), body))
