"""`workyard audit`."""

from typing import Annotated

import typer

from workyard.cli.arguments import LIMIT, Limit, Since
from workyard.cli.differences import differences
from workyard.cli.session import Row, Session
from workyard.cli.verbs import Noun

app = Noun("audit list --since 24h", "audit list --kind queue --name invoices")


@app.verb("list")
def list_entries(
    session: Session,
    user: str | None = None,
    kind: Annotated[str | None, typer.Option(help="Such as queue or 'time trigger'.")] = None,
    name: str | None = None,
    since: Since = None,
    until: Since = None,
    limit: Limit = LIMIT,
) -> None:
    """List changes, newest first. Without --folder, those of every folder."""
    session.history(
        "/audit",
        ["time", "user", "action", "kind", "folder", "name", ("changes", _changes)],
        "No change matches.",
        limit,
        user=user,
        kind=kind,
        name=name,
        since=since,
        until=until,
    )


def _changes(entry: Row) -> str:
    if not (entry["before"] and entry["after"]):
        return ""
    return "; ".join(map(": ".join, differences(entry["before"], entry["after"])))
