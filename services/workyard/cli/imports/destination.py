"""What can be learnt about the queue before any row is sent."""

import shlex
from functools import partial

from workyard.cli import cells
from workyard.cli.imports.row_keys import RowKeys
from workyard.cli.session import Row, Session
from workyard.contracts.addresses import path
from workyard.contracts.errors import ConflictError, ForbiddenError
from workyard.contracts.items import NewItem
lazy from workyard.item_state.schemas import Schema


class Destination:
    def __init__(self, session: Session, queue: str) -> None:
        self._get = partial(session.patient_client.request, "GET")
        self._marked = 0
        self._items = path("queues", queue, "items")
        try:
            self._settings = self._get(path("queues", queue))
        except ForbiddenError as error:
            if error.code != "role_forbidden":
                raise
            self._settings = {}  # A producer or a worker can add, but not look.
        schema = self._settings.get("payload_schema")
        self._schema = Schema(schema, "payload_schema") if schema else None

    @property
    def can_be_read(self) -> bool:
        return bool(self._settings)

    def complaint(self, item: NewItem) -> tuple[str, str] | None:
        """The code and the reason with which the queue is sure to refuse the item."""
        if self._schema and (reason := self._schema.complaint(item.payload)):
            return "payload_invalid", f"The payload does not fit the queue's schema: {reason}."
        if not item.reference and self._settings.get("unique_reference"):
            return "reference_required", "This queue needs a reference for each item."
        return None

    def mark(self) -> None:
        """Call it before a batch is sent."""
        if self.can_be_read:
            self._marked = item["id"] if (item := self._newest()) else 0

    def count_new(self, ids: list[int]) -> int:
        """How many of a batch's items were made since the mark."""
        # An id above the mark can still be old: a key outlives the item that retention removed.
        for first in self._get(self._items, limit=1, cursor=self._marked)["items"]:
            return len({each for each in ids if each >= first["id"]})
        return 0

    def import_id_for(self, keys: RowKeys) -> str:
        """Refuses to guess whether a file that repeats earlier rows is a correction."""
        earlier = [
            (number, prefix, item)
            for number, prefix in (keys.samples() if self.can_be_read else ())
            if (item := self._newest(key_prefix=prefix))
        ]
        if not earlier or any(self._newest(key=start + keys.content_id) for _, start, _ in earlier):
            return keys.content_id
        number, prefix, item = max(earlier, key=lambda found: found[2]["created_at"])
        raise ConflictError(
            "rows_imported_before",
            f"Row {number} is in the queue already, as item {item['id']} of "
            f"{cells.local_time(item['created_at'])}, from another import. Nothing was added.\n"
            "If this file corrects or extends that one, add only its new and changed rows with:\n"
            f"  --import-id {shlex.quote(item['key'].removeprefix(prefix))}\n"
            f"If all its rows are new work, add them with:\n  --import-id {keys.content_id}",
        )

    def _newest(self, **filters: str) -> Row | None:
        page = self._get(self._items, limit=1, order="newest", **filters)
        return next(iter(page["items"]), None)
