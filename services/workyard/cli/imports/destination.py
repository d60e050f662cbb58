"""What can be learnt about the queue before any row is sent."""

import shlex
from functools import partial

from workyard.cli import cells
from workyard.cli.session import Session
from workyard.contracts.addresses import path
from workyard.contracts.errors import ConflictError, ForbiddenError
from workyard.contracts.items import NewItem
from workyard.files.queue_contents import QueueContents
from workyard.files.row_keys import RowKeys
lazy from workyard.item_state.schemas import Schema


class Destination:
    def __init__(self, session: Session, queue: str) -> None:
        get = partial(session.patient_client.request, "GET")
        self.contents = QueueContents(partial(get, path("queues", queue, "items")))
        try:
            self._settings = get(path("queues", queue))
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

    def import_id_for(self, keys: RowKeys) -> str:
        """Refuses to guess whether a file that repeats earlier rows is a correction."""
        if not (earlier := self.can_be_read and self.contents.earlier_import(keys)):
            return keys.content_id
        import_id, number, item = earlier
        raise ConflictError(
            "rows_imported_before",
            f"Row {number} is in the queue already, as item {item['id']} of "
            f"{cells.local_time(item['created_at'])}, from another import. Nothing was added.\n"
            "If this file corrects or extends that one, add only its new and changed rows with:\n"
            f"  --import-id {shlex.quote(import_id)}\n"
            f"If all its rows are new work, add them with:\n  --import-id {keys.content_id}",
        )
