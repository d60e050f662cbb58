"""Applying one action to many items, of which each stands or fails alone."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import batched

from asyncpg import Record

from workyard.contracts import limits
from workyard.contracts.errors import WorkyardError, not_found
from workyard.contracts.item_admin import ItemFilter, Refusal
from workyard.item_state import editing, queues
from workyard.item_state.editing import Edit
from workyard.item_state.queues import StoredQueue
from workyard.item_state.search import Search
from workyard.kit.access import Call
from workyard.kit.listing import Window


@dataclass
class Bulk:
    call: Call
    is_needed: Callable[[Record], bool]
    """Whether the action would change the item. It raises to refuse."""
    act: Callable[[Edit, list[Record]], Awaitable[None]]
    most_errors: int = limits.BATCH_ITEMS
    changed: int = 0
    refused: int = 0
    errors: list[Refusal] = field(default_factory=list)

    async def on_ids(self, ids: list[int], only_in: StoredQueue | None = None) -> None:
        unknown = set(ids)
        for queue, held in await queues.holding(self.call, sorted(unknown)):
            if only_in is None or queue.id == only_in.id:
                unknown.difference_update(held)
                for some in batched(held, limits.PAGE_ITEMS, strict=False):
                    await self._apply(queue, some)
        for item_id in sorted(unknown):
            self._refuse(item_id, not_found("item", item_id))

    async def on_matches(self, queue: StoredQueue, wanted: ItemFilter) -> None:
        db = self.call.service.db
        # Without this bound, the retries that it makes could be met and retried again.
        end = 1 + await db.fetchval("SELECT last_value FROM item_id")
        window = Window(limits.PAGE_ITEMS, before=end)
        while places := await Search([queue.id], wanted).find(db, window):
            await self._apply(queue, [item_id for _, item_id in places], wanted)
            window = window._replace(after=places[-1][1])

    async def _apply(
        self, queue: StoredQueue, ids: Sequence[int], wanted: ItemFilter | None = None
    ) -> None:
        async with editing.edit(self.call, queue) as edit:
            items = await edit.lock(ids)
            if wanted:  # An item may have moved on, say from new to in progress, before its lock.
                window = Window(2 * len(ids), ids[0] - 1, ids[-1] + 1)
                still = set(await Search([queue.id], wanted).find(edit.db, window))
                items = [item for item in items if (queue.id, item["id"]) in still]
            if needed := [item for item in items if self._passes(item)]:
                await self.act(edit, needed)
        self.changed += len(needed)

    def _passes(self, item: Record) -> bool:
        try:
            return self.is_needed(item)
        except WorkyardError as error:
            self._refuse(item["id"], error)
            return False

    def _refuse(self, item_id: int, error: WorkyardError) -> None:
        self.refused += 1
        if len(self.errors) < self.most_errors:
            self.errors.append(Refusal(id=item_id, code=error.code, detail=error.detail))
