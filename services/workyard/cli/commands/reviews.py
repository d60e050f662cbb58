"""`workyard reviews`."""

from typing import Annotated, Any

import typer

from workyard.cli import item_filters
from workyard.cli.arguments import LIMIT, Ids, Limit
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.values import counted

app = Noun("reviews assign 41 42 --to ada", "reviews list", "reviews retry 41", "reviews verify 42")


@app.verb("list")
def list_requests(
    session: Session,
    everything: Annotated[bool, typer.Option("--all", help="Finished reviews too.")] = False,
    limit: Limit = LIMIT,
) -> None:
    """List the items that are assigned to you."""
    wanted = None if everything else ["none", "in_review"]
    empty = "Nothing waits for your review."
    session.history("/reviews", item_filters.COLUMNS, empty, limit, review_status=wanted)


@app.verb("assign")
def assign(session: Session, ids: Ids, to: Annotated[str, typer.Option(metavar="USER")]) -> None:
    """Give failed or abandoned items to a reviewer."""
    _review(session, "assign", ids, f"Assigned to {to!r}:", reviewer=to)


@app.verb("unassign")
def unassign(session: Session, ids: Ids) -> None:
    """Take items from a reviewer who has not started on them."""
    _review(session, "assign", ids, "Unassigned", reviewer=None)


@app.verb("start")
def start(session: Session, ids: Ids) -> None:
    """Mark items as in review."""
    _review(session, "status", ids, "In review:", status="in_review")


@app.verb("verify")
def verify(session: Session, ids: Ids) -> None:
    """Accept the outcome. The items can never be retried afterwards."""
    _review(session, "status", ids, "Verified", status="verified")


@app.verb("retry")
def retry(session: Session, ids: Ids) -> None:
    """Make one new attempt for each item."""
    _review(session, "status", ids, "Retried", status="retried")


def _review(session: Session, action: str, ids: list[int], done: str, **body: Any) -> None:
    reply = session.client.request("POST", f"/reviews/{action}", {"ids": ids, **body})
    session.report(reply, f"{done} {counted(len(set(ids)) - len(reply['errors']), 'item')}.")
