"""`workyard machines`."""

from typing import Annotated

import typer

from workyard.cli.session import Row, Session
from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path

app = Noun("machines list", "machines hosts local", in_folder=False)
Named(app, "machines", "machine").can_list("slots", "accounts", "folders").can_show().can_delete()

HOST_COLUMNS = ("machine", "HOST=name", "account", "running", "draining", "LAST SEEN=seen_at")
_NO_HOSTS = "No host is connected, so no job can run. Start one with `workyard runner`."


def connected(session: Session, machine: str | None = None) -> list[Row]:
    names = [machine] if machine else [each["name"] for each in session.client.entries("/machines")]
    return [
        {"machine": name, **host}
        for name in names
        for host in session.client.entries(path("machines", name, "hosts"))
    ]


@app.verb("hosts")
def hosts(
    session: Session,
    machine: Annotated[str | None, typer.Argument(metavar="MACHINE", help="Default: all.")] = None,
) -> None:
    """List the hosts whose runners are connected."""
    session.table(connected(session, machine), HOST_COLUMNS, _NO_HOSTS)
