"""`workyard items import` and `workyard items export`."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from msgspec import Raw

from workyard.cli import terminal
from workyard.cli.arguments import DryRun, QueueName, TableOptions
from workyard.cli.item_filters import ItemFilters
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode
from workyard.contracts.errors import InvalidError
from workyard.contracts.items import Item
from workyard.contracts.values import counted
from workyard.contracts.zones import zone_named
from workyard.files.options import ItemOptions
lazy from workyard.cli.imports import importing
lazy from workyard.files import exports

_Column = Annotated[str | None, typer.Option(metavar="COLUMN")]


@dataclass(kw_only=True)
class _ReadingOptions(TableOptions):
    time_zone: Annotated[str, typer.Option(help="For times without an offset.")] = "UTC"
    reference_column: _Column = None
    key_column: _Column = None
    priority_column: _Column = None
    deadline_column: _Column = None
    defer_column: _Column = None

    def for_reader(self) -> ItemOptions:
        try:
            zone: dict[str, Any] = {"time_zone": zone_named(self.time_zone)}
        except ValueError as error:
            raise InvalidError("unknown_time_zone", str(error)) from None
        return ItemOptions(**vars(self) | zone)


def import_items(
    session: Session,
    queue: QueueName,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    *,
    dry_run: DryRun = False,
    on_error: Annotated[
        Literal["reject_all", "stop", "skip"], typer.Option(help="What a bad row does.")
    ] = "reject_all",
    import_id: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Under one name, a row is added once. Default: derived from the file's content.",
        ),
    ] = None,
    reading: _ReadingOptions,
) -> None:
    """Add an item for each row of a CSV, xlsx, JSON or JSON Lines file.

    Columns named Reference, Priority, Deadline and Postpone are found by themselves, and the
    others become the payload. Running an import again adds only the rows that are missing.
    """
    if import_id is not None and not 1 <= len(import_id) <= limits.NAME_CHARACTERS:
        raise typer.BadParameter(f"--import-id has 1 to {limits.NAME_CHARACTERS} characters.")
    request = importing.Request(queue, file, reading.for_reader(), on_error, import_id)
    if not importing.run(session, request, dry_run=dry_run):
        raise typer.Exit(1)


def export_items(
    session: Session,
    queue: QueueName,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Default: standard output.")
    ] = None,
    *,
    format: Annotated[
        Literal["csv", "jsonl"] | None, typer.Option(help="Default: by the file's name, or csv.")
    ] = None,
    filters: ItemFilters,
) -> None:
    """Write items to a CSV or JSON Lines file, oldest first."""
    suffix = file.suffix.lower() if file else ""
    if not format and suffix in (".xlsx", ".xls", ".json"):
        raise typer.BadParameter("Name the file .csv, which spreadsheets open, or .jsonl.")
    as_lines = format == "jsonl" or (not format and suffix in (".jsonl", ".ndjson"))
    entries = session.raw_entries(path("queues", queue, "items"), **filters.for_api())
    first = list(islice(entries, 1))  # A refusal comes before the file is overwritten.
    count = 0

    def items() -> Iterator[Item[Raw]]:
        nonlocal count
        for entry in chain(first, entries):
            count += 1
            yield decode(entry, Item[Raw])

    stdout = typer.get_binary_stream("stdout")
    with file.open("wb") if file else nullcontext(stdout) as target:
        for chunk in (exports.export_json_lines if as_lines else exports.export_csv)(items()):
            is_seen = target.isatty()
            target.write(terminal.plain_log(chunk.decode()).encode() if is_seen else chunk)
        target.flush()
    if file:
        terminal.say(f"Wrote {counted(count, 'item')} to {file}.")


def add_to(app: Noun) -> None:
    app.verb(
        "import",
        "items import invoices march.xlsx --dry-run",
        "items import invoices march.csv --key-column 'Invoice no' --on-error skip",
        "items import checks daily.csv --import-id 2027-04-13",
    )(import_items)
    app.verb("export", "items export invoices failed.csv --status failed", json=False)(export_items)
