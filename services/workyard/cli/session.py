"""What a command works with: the API, and a way to answer people or programs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from types import TracebackType
from typing import Any, override
from urllib.parse import urlsplit

import msgspec
import typer

from workyard.cli import cells, terminal
from workyard.contracts.errors import InvalidError, UnavailableError, WorkyardError
lazy from workyard.client import Client, background, environment
lazy from workyard.client.link import new_request_id
lazy from workyard.contracts.documents import encode, to_python
lazy from workyard.kit.keys import Caller, Signer

type Row = Mapping[str, Any]
type Column = str | tuple[str, Callable[[Row], str]]
"""A field, `HEADER=field`, or a header with the function that gives its text."""

# JSON escapes only the first 32 control characters by itself, and terminals obey these too.
_MORE_CONTROLS = re.compile("[\x7f-\x9f]")
_OUTAGE_SECONDS = 60
_ENTRIES_PER_HANDOVER = 16


class Session(ExitStack):
    def __init__(self, folder: str | None, *, as_json: bool) -> None:
        super().__init__()
        self.folder = folder
        self.as_json = as_json

    @override
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        """Turn the failures that are not ours into refusals, which print no traceback."""
        super().__exit__(kind, error, trace)
        match error:
            case OSError() if not isinstance(error, BrokenPipeError):
                detail = f"{error.filename or 'A file'}: {error.strerror or error}."
                raise InvalidError("file_error", detail) from None
            case UnicodeEncodeError():
                raise InvalidError("invalid_text", "An argument is not valid UTF-8.") from None

    def _connect(self, key: str | None = None, patience: float = 0) -> Client:
        url, key = environment.required("URL"), key or environment.required("KEY")
        if not (key.isascii() and key.isprintable()):
            raise InvalidError(
                "invalid_key", "WORKYARD_KEY is damaged. A key is one line of ASCII."
            )
        try:
            if "@" in urlsplit(url).netloc:
                raise ValueError("it cannot hold a user or a password")
            return self.enter_context(Client(url, key, folder=self.folder, patience=patience))
        except ValueError as error:
            raise InvalidError("invalid_url", f"WORKYARD_URL is not usable: {error}.") from None

    def get(self, path: str, **params: Any) -> Any:
        return self.client.request("GET", path, **params)

    @cached_property
    def client(self) -> Client:
        """Fails at once when Workyard is down."""
        client = self._connect()
        # Some web servers answer 200 to everything, which must not read as "Deleted".
        try:
            is_workyard = b'"whole_tenant"' in background.run(client.link.call("GET", "/me"))
        except WorkyardError as error:
            if error.code == "unreachable":
                advice = "Check that it is running, and WORKYARD_URL."
                raise UnavailableError(error.code, f"{error.detail}\n{advice}") from None
            is_workyard = error.code != "unexpected_reply" or isinstance(error, UnavailableError)
        if not is_workyard:
            detail = f"{client.link.transport.url} does not answer as Workyard does."
            raise WorkyardError("unexpected_reply", f"{detail} Check WORKYARD_URL.")
        return client

    @cached_property
    def patient_client(self) -> Client:
        """For long work, and for calls that a person could not repeat safely after a lost reply."""
        return self._connect(self.client.link.transport.key, _OUTAGE_SECONDS)

    def installer(self, tenant: str) -> Client:
        secret = environment.variable("SECRET")
        if not secret:
            detail = "This needs the deployment's secret. Set WORKYARD_SECRET."
            raise InvalidError("not_configured", detail)
        caller = Caller(role="installer", user="installer", tenant=tenant)
        return self._connect(Signer(secret).sign_briefly(caller))

    def exchange(self, method: str, path: str, body: bytes | None = None, **params: Any) -> bytes:
        """For bodies that are not JSON."""
        return background.run(self.client.link.call(method, path, body, **params))

    def raw_entries(self, path: str, **filters: Any) -> Iterator[msgspec.Raw]:
        """A long list, unparsed, so that its documents keep their spelling."""
        entries = self.patient_client.link.entries(path, **filters)

        async def some() -> list[msgspec.Raw]:
            found = (await anext(entries, None) for _ in range(_ENTRIES_PER_HANDOVER))
            return [entry async for entry in found if entry is not None]

        while found := background.run(some()):
            yield from found

    def post_once(self, path: str, body: Row) -> Any:
        """Sent again until it is answered, and still done only once."""
        call = self.patient_client.link.call("POST", path, {**body, "request_id": new_request_id()})
        return to_python(background.run(call))

    def print_json(self, value: Any) -> None:
        text = _MORE_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", encode(value).decode())
        typer.echo(text.encode())  # JSON is UTF-8, whatever the console's code page.

    def done(self, reply: Any, sentence: str) -> None:
        if self.as_json:
            self.print_json(reply)
        else:
            terminal.say(sentence)

    def show(self, record: Row) -> None:
        if self.as_json:
            self.print_json(record)
            return
        names = sorted(record, key=lambda name: name not in ("id", "name", "folder"))
        shown = ((name, cells.cell(name, record[name])) for name in names)
        terminal.table(pair for pair in shown if pair[1] != cells.NOTHING)

    def table(self, rows: Iterable[Row], columns: Sequence[Column], empty: str) -> None:
        rows = list(rows)
        if self.as_json:
            self.print_json(rows)
        elif rows:
            print_rows(rows, columns)
        else:
            terminal.note(empty)

    def history(
        self, path: str, columns: Sequence[Column], empty: str, limit: int, **filters: Any
    ) -> None:
        """A list that can be long. With a `limit` of 0, all of it."""
        rows = list(self.client.entries(path, limit=limit and limit + 1, **filters))
        self.table(rows[: limit or None], columns, empty)
        if limit and len(rows) > limit:
            terminal.note(f"There are more than these {limit:,}. --limit 0 shows them all.")

    def report(self, reply: Row, sentence: str) -> None:
        """For an action on many things, of which each stands or fails alone."""
        self.done(reply, sentence)
        for error in () if self.as_json else reply["errors"]:
            terminal.note(f"Refused {error['id']}: {error['detail']}")
        if reply["errors"]:
            raise typer.Exit(1)


def print_rows(rows: Sequence[Row], columns: Sequence[Column]) -> None:
    """Columns that are empty throughout are left out."""
    filled = {}
    for column in columns:
        if isinstance(column, str):
            header, _, field = column.rpartition("=")
            header = header or field.removesuffix("_at").replace("_", " ")
            texts = [cells.cell(field, row.get(field)) for row in rows]
        else:
            header, texts = column[0], [column[1](row) or cells.NOTHING for row in rows]
        if set(texts) != {cells.NOTHING}:
            filled[header.upper()] = texts
    terminal.table(zip(*filled.values(), strict=True), list(filled))
