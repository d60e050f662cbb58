"""`workyard dead-letters`."""

from typing import Annotated

import typer

from workyard.cli import terminal
from workyard.cli.arguments import LIMIT, Id, Limit
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path

app = Noun("dead-letters list", "dead-letters show 3", "dead-letters replay 3", in_folder=False)

Keeper = Annotated[str, typer.Option(help="Whose letters. Producers' messages are item-state's.")]
_PRODUCERS = "item-state"


@app.verb("list")
def list_letters(
    session: Session,
    code: Annotated[str | None, typer.Option(help="Such as queue_not_found.")] = None,
    service: Keeper = _PRODUCERS,
    limit: Limit = LIMIT,
) -> None:
    """List the messages that could not be accepted, and why."""
    columns = ["id", "created_at", "routing_key", "message_id", "reason"]
    empty = "There are no dead letters."
    session.history("/dead-letters", columns, empty, limit, code=code, service=service)


@app.verb("show", "dead-letters show 3 --raw > message.json", json=False)
def show(
    session: Session,
    id: Id,
    raw: Annotated[bool, typer.Option("--raw", help="Its exact bytes, for a file.")] = False,
    service: Keeper = _PRODUCERS,
) -> None:
    """Print the message."""
    body = session.exchange("GET", path("dead-letters", id, "body"), service=service)
    typer.echo(
        body if raw else terminal.plain(body.decode(errors="backslashreplace"), keep="\n\t"),
        nl=not raw,
    )


@app.verb("replay")
def replay(session: Session, id: Id, service: Keeper = _PRODUCERS) -> None:
    """Handle the message again, and remove the letter if that works."""
    session.client.request("POST", path("dead-letters", id, "replay"), service=service)
    session.done({"replayed": id}, f"Replayed dead letter {id}.")


@app.verb("delete")
def delete(session: Session, id: Id, service: Keeper = _PRODUCERS) -> None:
    """Discard the message, for good."""
    session.client.request("DELETE", path("dead-letters", id), service=service)
    session.done({"deleted": id}, f"Deleted dead letter {id}.")
