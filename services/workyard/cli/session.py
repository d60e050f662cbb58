"""What a command works with: the API, and a way to answer people or programs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import typer

from workyard.cli import cells, terminal
from workyard.contracts.errors import InvalidError
lazy from workyard.client import Client, environment
lazy from workyard.contracts.documents import encode
lazy from workyard.kit.keys import Caller, Signer

type Row = Mapping[str, Any]

# JSON escapes only the first 32 control characters by itself, and terminals obey these too.
_MORE_CONTROLS = re.compile("[\x7f-\x9f]")
_OUTAGE_SECONDS = 60


class Session(ExitStack):
    def __init__(self, folder: str | None, *, as_json: bool) -> None:
        super().__init__()
        self.folder = folder
        self.as_json = as_json

    def _connect(self, key: str | None = None, patience: float = 0) -> Client:
        return self.enter_context(Client(key=key, folder=self.folder, patience=patience))

    @cached_property
    def client(self) -> Client:
        """Fails at once when Workyard is down."""
        return self._connect()

    @cached_property
    def patient_client(self) -> Client:
        """For long work, and for calls that a person could not repeat safely after a lost reply."""
        self.client.request("GET", "/me")
        return self._connect(patience=_OUTAGE_SECONDS)

    def installer(self, tenant: str) -> Client:
        secret = environment.variable("SECRET")
        if not secret:
            detail = "This needs the deployment's secret. Set WORKYARD_SECRET."
            raise InvalidError("not_configured", detail)
        caller = Caller(role="installer", user="installer", tenant=tenant)
        return self._connect(Signer(secret).sign_briefly(caller))

    def print_json(self, value: Any) -> None:
        text = encode(value).decode()
        typer.echo(_MORE_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text))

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

    def table(self, rows: Iterable[Row], columns: Sequence[str], empty: str) -> None:
        rows = list(rows)
        if self.as_json:
            self.print_json(rows)
        elif rows:
            print_rows(rows, columns)
        else:
            terminal.note(empty)


def print_rows(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """A column is a field, or `HEADER=field`. Those that are empty throughout are left out."""
    filled = {}
    for column in columns:
        header, _, field = column.rpartition("=")
        texts = [cells.cell(field, row.get(field)) for row in rows]
        if set(texts) != {cells.NOTHING}:
            filled[(header or field.removesuffix("_at")).replace("_", " ").upper()] = texts
    terminal.table(zip(*filled.values(), strict=True), list(filled))
