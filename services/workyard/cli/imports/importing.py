"""An import reads its file twice: first to check every row, then to send the good ones."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from workyard.cli import terminal
from workyard.cli.imports.destination import Destination
from workyard.cli.imports.tally import Tally
from workyard.cli.session import Session, print_rows
from workyard.contracts.documents import encode, to_python
from workyard.contracts.errors import InvalidError, WorkyardError
from workyard.contracts.items import BatchReply, NewItem, OnError
from workyard.contracts.values import counted
from workyard.files.items import ItemFile, ItemRow, read_items
from workyard.files.options import ItemOptions
from workyard.files.row_keys import Batch, RowKeys

_PREVIEW_ROWS = 5
_ROWS_PER_REDRAW = 500


@dataclass(frozen=True)
class Request:
    queue: str
    file: Path
    options: ItemOptions
    on_error: OnError
    import_id: str | None


def run(session: Session, request: Request, *, dry_run: bool) -> bool:
    """Return whether every row was good."""
    with request.file.open("rb") as file:
        if not file.seekable():
            raise InvalidError(
                "not_a_file", "A pipe cannot be read twice. Save it as a file first."
            )
        job = _Import(session, request, read_items(file, request.file.name, request.options))
        if dry_run:
            job.rehearse()
        else:
            job.perform()
    return not job.tally.refused


class _Import:
    def __init__(self, session: Session, request: Request, items: ItemFile) -> None:
        self._session, self._request, self._items = session, request, items
        self._keys = RowKeys()
        self.tally = Tally()

    def rehearse(self) -> None:
        good = ((number, item) for number, item in self._items if isinstance(item, NewItem))
        first = [
            {"row": number, **to_python(encode(item))}
            for number, item in islice(good, _PREVIEW_ROWS)
        ]
        if not self._session.as_json:
            _print_preview(self._items, first)
        self._check(Destination(self._session, self._request.queue))
        if self._session.as_json:
            preview = {"layout": asdict(self._items.layout), "first_items": first}
            self._session.print_json(self.tally.for_programs() | preview)
            return
        self.tally.print_errors()
        counts = f"{counted(self.tally.good, 'good row')}, {self.tally.refused:,} bad"
        terminal.say(f"{counts}. This was a dry run: nothing was added.")

    def perform(self) -> None:
        destination = Destination(self._session, self._request.queue)
        self._check(destination)
        if not (self.tally.refused and self._request.on_error == "reject_all"):
            try:
                self._send(destination)
            except KeyboardInterrupt, WorkyardError:
                if self.tally.accepted:
                    terminal.note(f"The queue has at least {self.tally.accepted:,} of the rows.")
                    terminal.note("Running the same command again adds only the missing ones.")
                raise
        if self._session.as_json:
            self._session.print_json(self.tally.for_programs())
            return
        self.tally.print_outcome(self._request.queue)
        if self.tally.refused and not self.tally.accepted and self._request.on_error != "skip":
            terminal.note("Correct the file, or add the good rows with --on-error skip.")

    def _check(self, destination: Destination) -> None:
        with closing(self._rows("Checking", destination)) as rows:
            for number, item in rows:
                if isinstance(item, InvalidError):
                    self.tally.refuse(number, item.code, item.detail)
                else:
                    self.tally.good += 1
                    self._keys.see(number, item)
        if self._keys.are_needed:
            self.tally.import_id = self._request.import_id or destination.import_id_for(self._keys)

    def _send(self, destination: Destination) -> None:
        queue = self._session.patient_client.queue(self._request.queue)
        self.tally.already_there = 0 if destination.can_be_read else None
        with closing(self._rows("Adding", destination)) as rows:
            for batch in self._keys.batches(self._to_send(rows), self.tally.import_id or ""):
                if destination.can_be_read:
                    destination.contents.mark()
                try:
                    items = (item for _, item in batch)
                    reply = queue.add_many(items, on_error=self._request.on_error)
                except WorkyardError as error:
                    if not error.errors:
                        raise
                    reply = BatchReply([], error.errors)
                self._count(batch, reply, destination)
                if reply.errors and self._request.on_error != "skip":
                    return

    def _to_send(self, rows: Iterator[ItemRow]) -> Iterator[tuple[int, NewItem]]:
        for number, item in rows:
            if isinstance(item, NewItem):
                yield number, item
            elif self._request.on_error != "skip":
                return

    def _count(self, batch: Batch, reply: BatchReply, destination: Destination) -> None:
        self.tally.accepted += len(reply.ids)
        if self.tally.already_there is not None:
            self.tally.already_there += len(reply.ids) - destination.contents.count_new(reply.ids)
        for error in reply.errors:
            number = batch[error.index][0]
            self.tally.good -= 1
            self.tally.refuse(number, error.code, f"Row {number}: {error.detail}")

    def _rows(self, doing: str, destination: Destination) -> Generator[ItemRow]:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as progress:
            bar = progress.add_task(doing, total=1)
            for number, item in self._items:
                if number % _ROWS_PER_REDRAW == 0:
                    progress.update(bar, completed=self._items.fraction_read)
                if isinstance(item, NewItem) and (complaint := destination.complaint(item)):
                    item = InvalidError(complaint[0], f"Row {number}: {complaint[1]}")
                yield number, item


def _print_preview(items: ItemFile, first: list[dict[str, object]]) -> None:
    layout = items.layout
    facts = {"format": layout.format, **layout.details}
    facts |= {role: f"column {name!r}" for role, name in layout.recognised.items()}
    for name, columns in (("payload fields", layout.payload), ("ignored", layout.ignored)):
        facts |= {name: ", ".join(map(repr, columns))} if columns else {}
    terminal.table((name.replace("_", " "), text) for name, text in facts.items())
    if first:
        terminal.heading("The first items")
        print_rows(
            first, ["row", "reference", "key", "priority", "deadline", "defer_until", "payload"]
        )
    terminal.say()
