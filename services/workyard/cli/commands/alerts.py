"""`workyard alerts`."""

from typing import Annotated, Literal

import typer

from workyard.cli.arguments import LIMIT, Id, Limit
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.activity import Severity
from workyard.contracts.addresses import path

app = Noun("alerts list", "alerts list --state all --severity error", "alerts resolve 12")

COLUMNS = ("id", "severity", "LAST SEEN=last_seen_at", "count", "message")


@app.verb("list")
def list_alerts(
    session: Session,
    state: Literal["open", "resolved", "all"] = "open",
    severity: Severity | None = None,
    code: Annotated[str | None, typer.Option(help="Such as job_faulted.")] = None,
    limit: Limit = LIMIT,
) -> None:
    """List alerts, newest first. Without --folder, those of every folder."""
    wanted = None if state == "all" else state
    columns = [*COLUMNS[:-1], "folder", "resolved_at", COLUMNS[-1]]
    empty = f"There are no {wanted or 'such'} alerts."
    session.history("/alerts", columns, empty, limit, state=wanted, severity=severity, code=code)


@app.verb("show")
def show(session: Session, id: Id) -> None:
    """Show one alert."""
    session.show(session.get(path("alerts", id)))


@app.verb("resolve")
def resolve(session: Session, id: Id) -> None:
    """Close an alert. If its cause comes back, a new one is raised."""
    alert = session.client.request("POST", path("alerts", id, "resolve"))
    session.done(alert, f"Resolved alert {id}.")
