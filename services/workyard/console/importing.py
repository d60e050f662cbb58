"""Reading an uploaded file twice: to check every row, then to send the good ones.

All of it blocks, and runs in a thread.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from workyard.contracts.addresses import path
from workyard.contracts.errors import RowError, WorkyardError
from workyard.contracts.items import NewItem
from workyard.files.items import ItemFile
from workyard.files.queue_contents import QueueContents
from workyard.files.row_keys import RowKeys

_ROWS_SHOWN = 5
_ERRORS_SHOWN = 20


class Import:
    def __init__(self, items: ItemFile, call: Callable[..., Any], queue: str) -> None:
        self._items, self._call = items, call
        self._address = path("queues", queue, "items")
        self._contents = QueueContents(partial(call, "GET", self._address))
        self._keys = RowKeys()
        self.layout = items.layout
        self.first_rows: list[tuple[int, NewItem]] = []
        self.errors: list[str] = []
        self.good = self.refused = self.added = self.already_there = 0
        for number, item in items:
            if isinstance(item, NewItem):
                self.good += 1
                self._keys.see(number, item)
                self.first_rows += [(number, item)] if self.good <= _ROWS_SHOWN else []
            else:
                self._refuse(item.detail)
        self.own_id = self._keys.content_id
        self.earlier = self._contents.earlier_import(self._keys)

    def _refuse(self, detail: str) -> None:
        self.refused += 1
        self.errors += [detail] if self.refused <= _ERRORS_SHOWN else []

    def send(self, import_id: str, *, skip_bad_rows: bool) -> None:
        rows = ((number, item) for number, item in self._items if isinstance(item, NewItem))
        on_error = "skip" if skip_bad_rows else "reject_all"
        for batch in self._keys.batches(rows, import_id):
            self._contents.mark()
            body = {"items": [item for _, item in batch], "on_error": on_error}
            try:
                reply = self._call("POST", f"{self._address}/batch", body)
                ids, errors = reply["ids"], [RowError(**error) for error in reply["errors"]]
            except WorkyardError as refusal:
                if not refusal.errors:
                    raise
                ids, errors = [], refusal.errors
            new = self._contents.count_new(ids)
            self.added += new
            self.already_there += len(ids) - new
            for error in errors:
                self._refuse(f"Row {batch[error.index][0]}: {error.detail}")
            if errors and not skip_bad_rows:
                return
