"""What a queue holds of a file already."""

from collections.abc import Callable
from typing import Any, NamedTuple

from workyard.files.row_keys import RowKeys


class EarlierImport(NamedTuple):
    """Another import, shown by one row that it shares with the file."""

    import_id: str
    row: int
    item: dict[str, Any]


class QueueContents:
    def __init__(self, list_items: Callable[..., Any]) -> None:
        """`list_items` takes the API's filters, and returns a page of the queue's items."""
        self._list_items = list_items
        self._marked = 0

    def mark(self) -> None:
        """Call it before a batch is sent."""
        self._marked = item["id"] if (item := self._newest()) else 0

    def count_new(self, ids: list[int]) -> int:
        """How many of a batch's items were made since the mark."""
        # An id above the mark can still be old: a key outlives the item that retention removed.
        for first in self._list_items(limit=1, cursor=self._marked)["items"]:
            return len({each for each in ids if each >= first["id"]})
        return 0

    def earlier_import(self, keys: RowKeys) -> EarlierImport | None:
        """The latest import of some of these rows, unless this very file was imported too."""
        earlier = [
            (number, prefix, item)
            for number, prefix in keys.samples()
            if (item := self._newest(key_prefix=prefix))
        ]
        if not earlier or any(self._newest(key=start + keys.content_id) for _, start, _ in earlier):
            return None
        number, prefix, item = max(earlier, key=lambda found: found[2]["created_at"])
        return EarlierImport(item["key"].removeprefix(prefix), number, item)

    def _newest(self, **filters: str) -> dict[str, Any] | None:
        return next(iter(self._list_items(limit=1, order="newest", **filters)["items"]), None)
