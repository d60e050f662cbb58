"""`workyard queues`."""

from typing import Annotated

import typer

from workyard.cli.arguments import Name
from workyard.cli.session import Column, Row, Session
from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path

app = Noun("queues list", "queues stats invoices", "queues pause invoices")

COLUMNS: tuple[Column, ...] = (
    *("queue", ("state", lambda stats: "paused" if stats["paused"] else "")),
    *("ready", "deferred", "in_progress", "successful", "failed", "abandoned"),
    *("OLDEST=oldest_ready_seconds", "DONE BY=forecast_done_at"),
)
_NO_QUEUES = "There are no queues. Make one with `workyard queues create` or `workyard apply`."


def backlogs(session: Session) -> list[Row]:
    stats = session.client.entries("/queue-stats", minutes=0)
    return [{"name": each["queue"], **each} for each in stats]


@app.verb("list")
def list_queues(session: Session) -> None:
    """List the queues, with their counts."""
    session.table(backlogs(session), COLUMNS, _NO_QUEUES)


queues = Named(app, "queues", "queue").can_show().can_create()


@app.verb("stats")
def stats(session: Session, name: Name) -> None:
    """Show a queue's counts and times."""
    session.show(session.get(path("queues", name, "stats"), minutes=60 if session.as_json else 0))


@app.verb("pause")
def pause(session: Session, name: Name) -> None:
    """Hand out no more items. They can still be added and finished."""
    queue = session.client.request("POST", path("queues", name, "pause"))
    session.done(queue, f"Paused queue {queue['name']!r}.")


@app.verb("resume")
def resume(session: Session, name: Name) -> None:
    """Hand out items again."""
    queue = session.client.request("POST", path("queues", name, "resume"))
    session.done(queue, f"Resumed queue {queue['name']!r}.")


@app.verb("delete")
def delete(
    session: Session,
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Delete its items too, for good.")] = False,
) -> None:
    """Delete one queue."""
    queues.delete(session, name, force=force)
