"""Adding any number of items, in batches that keep their order."""

import asyncio
from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from workyard.client.handlers import with_instants
from workyard.client.link import Link, new_request_id
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode, encode
from workyard.contracts.errors import RowError, TooLargeError, WorkyardError
from workyard.contracts.items import Batch, BatchReply, NewItem, OnError

type Row = Mapping[str, Any] | NewItem

_BATCH_BYTES = limits.MESSAGE_BYTES - 64 * 1024


class Upload:
    """`gather` runs on the caller's thread. One batch is on its way while the next is gathered."""

    def __init__(self, link: Link, queue: str, on_error: OnError, batch_size: int) -> None:
        if not 1 <= batch_size <= limits.BATCH_ITEMS:
            raise ValueError(f"batch_size lies between 1 and {limits.BATCH_ITEMS:,}.")
        self.reply = BatchReply([], [])
        self._link, self._on_error, self._batch_size = link, on_error, batch_size
        self._path = path("queues", queue, "items", "batch")
        self._rows: list[Raw] = []
        self._bytes = self._sent = 0
        self._sending: asyncio.Task[None] | None = None

    def gather(self, row: Row) -> list[Raw] | None:
        """Return a batch when one is full."""
        if not isinstance(row, NewItem) and ("defer_until" in row or "deadline" in row):
            row = with_instants(row)
        text = encode(row)
        if len(text) > _BATCH_BYTES:
            raise TooLargeError("payload_too_large", "An item's payload is limited to 1 MiB.")
        full = None
        self._bytes += len(text) + 1
        if len(self._rows) == self._batch_size or self._bytes > _BATCH_BYTES:
            full, self._rows, self._bytes = self._rows, [], len(text)
        self._rows.append(Raw(text))
        return full

    async def send(self, rows: list[Raw]) -> bool:
        """Return whether to go on."""
        await self.settle()
        if self._on_error == "stop" and self.reply.errors:
            return False
        self._sending = asyncio.create_task(self._post(rows), eager_start=True)
        await asyncio.sleep(0)  # so that it is on its way before the next rows are gathered
        return True

    async def finish(self) -> BatchReply:
        if self._rows:
            await self.send(self._rows)
        await self.settle()
        return self.reply

    async def settle(self) -> None:
        sending, self._sending = self._sending, None
        if sending:
            await sending

    async def _post(self, rows: list[Raw]) -> None:
        first, self._sent = self._sent, self._sent + len(rows)

        def renumbered(errors: list[RowError]) -> list[RowError]:
            return [RowError(first + error.index, error.code, error.detail) for error in errors]

        try:
            batch = Batch(rows, self._on_error, new_request_id())
            reply = decode(await self._link.call("POST", self._path, batch), BatchReply)
        except WorkyardError as error:
            if not first:
                raise
            errors = renumbered(error.errors)
            cause = f"Row {errors[0].index}: {errors[0].detail}" if errors else error.detail
            detail = f"{cause} The first {first:,} rows were sent before, and stay added."
            raise type(error)(error.code, detail, errors) from None
        self.reply.ids += reply.ids
        self.reply.errors += renumbered(reply.errors)
