"""`workyard items`."""

from datetime import datetime
from typing import Annotated, Literal

import typer

from workyard.cli import item_filters, terminal
from workyard.cli.arguments import (
    JSON_HELP,
    LIMIT,
    Id,
    Ids,
    Limit,
    QueueName,
    given,
    json_text,
    time_option,
)
from workyard.cli.commands import item_files
from workyard.cli.item_filters import ItemFilters, Priority
from workyard.cli.session import Session, print_rows
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.errors import ConflictError, NotFoundError
from workyard.contracts.values import counted

app = Noun(
    """items add invoices '{"number": "A-17"}' --reference A-17""",
    "items import invoices invoices.xlsx --dry-run",
    "items list invoices --status failed",
    "items bulk retry invoices --error-type application --since 2h",
)

Deadline = Annotated[datetime | None, time_option("A time, or from now, such as 4h.")]


@app.verb("add", """items add invoices '{"number": "A-17"}' --key A-17 --deadline 4h""")
def add(
    session: Session,
    queue: QueueName,
    payload: Annotated[str, typer.Argument(metavar="PAYLOAD", help=JSON_HELP)] = "{}",
    reference: str | None = None,
    key: Annotated[str | None, typer.Option(help="Adding it again makes no second item.")] = None,
    priority: Priority | None = None,
    deadline: Deadline = None,
    defer_until: Deadline = None,
) -> None:
    """Add one item."""
    body = given(payload=json_text(payload), reference=reference, key=key, priority=priority)
    body |= given(deadline=deadline, defer_until=defer_until)
    item = session.post_once(path("queues", queue, "items"), body)
    session.done(item, f"Item {item['id']} in queue {item['queue']!r} is {item['status']}.")


item_files.add_to(app)


@app.verb("list", "items list invoices --status failed --where customer.country=FR")
def list_items(
    session: Session,
    filters: ItemFilters,
    queue: Annotated[str | None, typer.Argument(metavar="QUEUE", help="Default: all.")] = None,
    order: Literal["newest", "oldest"] = "newest",
    limit: Limit = LIMIT,
) -> None:
    """Find items."""
    address = path("queues", queue, "items") if queue else "/items"
    columns = [each for each in item_filters.COLUMNS if not (queue and each == "queue")]
    session.history(address, columns, "No item matches.", limit, order=order, **filters.for_api())


@app.verb("show")
def show(session: Session, id: Id) -> None:
    """Show one item, with its payload, output and comments."""
    item = session.get(path("items", id))
    session.show(item)
    if not session.as_json and (
        said := list(session.client.entries(path("items", id, "comments")))
    ):
        terminal.heading("Comments")
        print_rows(said, ["TIME=created_at", "user", "text"])


@app.verb("history")
def history(session: Session, id: Id) -> None:
    """List every change to an item."""
    columns = ["time", "user", "action", "FROM=from_status", "TO=to_status", "details"]
    session.table(session.client.history(id), columns, "")


@app.verb("comment", "items comment 42 'Asked the supplier for a new IBAN'")
def comment(session: Session, id: Id, text: Annotated[str, typer.Argument(metavar="TEXT")]) -> None:
    """Add a comment to an item."""
    made = session.client.request("POST", path("items", id, "comments"), {"text": text})
    session.done(made, f"Commented on item {id}.")


@app.verb("edit", "items edit 42 --payload @fixed.json", "items edit 42 --clear defer-until")
def edit(
    session: Session,
    id: Id,
    payload: Annotated[str | None, typer.Option(metavar="JSON", help=JSON_HELP)] = None,
    priority: Priority | None = None,
    deadline: Deadline = None,
    defer_until: Deadline = None,
    clear: Annotated[
        list[Literal["deadline", "defer-until"]] | None,
        typer.Option(metavar="deadline|defer-until", help="Remove that time."),
    ] = None,
) -> None:
    """Correct an item's payload, or reschedule a new item."""
    body = dict.fromkeys(name.replace("-", "_") for name in clear or ())
    body |= given(payload=None if payload is None else json_text(payload), priority=priority)
    body |= given(deadline=deadline, defer_until=defer_until)
    if not body:
        raise typer.BadParameter("Say what to change, such as --priority high.")
    session.done(session.client.request("PATCH", path("items", id), body), f"Changed item {id}.")


@app.verb("delete")
def delete(session: Session, ids: Ids) -> None:
    """Delete items. They stay visible, and are never handed out again."""
    errors, wanted = [], dict.fromkeys(ids)
    for item_id in wanted:
        try:
            session.client.delete_item(item_id)
        except (ConflictError, NotFoundError) as error:
            errors.append({"id": item_id, "code": error.code, "detail": error.detail})
    session.report({"errors": errors}, f"Deleted {counted(len(wanted) - len(errors), 'item')}.")


@app.verb(
    "bulk",
    "items bulk retry invoices --status failed --since 2h",
    "items bulk priority invoices --to high --reference-prefix ACME-",
    "items bulk delete invoices --id 41 --id 42",
)
def bulk(
    session: Session,
    action: Annotated[Literal["retry", "delete", "priority"], typer.Argument(metavar="ACTION")],
    queue: QueueName,
    filters: ItemFilters,
    ids: Annotated[list[int] | None, typer.Option("--id", metavar="ID", help="Repeatable.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every item of the queue.")] = False,
    to: Annotated[Priority | None, typer.Option(help="The new priority.")] = None,
) -> None:
    """Retry, delete or re-prioritise many items.

    ACTION is retry, delete or priority. Unless --status says otherwise, a filter takes failed and
    abandoned items for retry, and new items for priority.
    """
    wanted = filters.for_api()
    if [bool(ids), bool(wanted), everything].count(True) != 1:
        raise typer.BadParameter("Choose the items in one way: --id, filters, or --all.")
    if "" in wanted.values():
        # An empty variable in a script would otherwise choose the whole queue.
        raise typer.BadParameter("A filter is empty.")
    if (action == "priority") != (to is not None):
        raise typer.BadParameter("--to goes with the action priority, which needs it.")
    usual = {"retry": ["failed", "abandoned"], "priority": ["new"]}.get(action)
    reply = session.client.queue(queue).bulk(
        "set_priority" if action == "priority" else action,
        ids=ids or None,
        filter=None if ids else given(status=usual) | (wanted or {"all": True}),
        priority=to,
    )
    verb = {"retry": "Retried", "delete": "Deleted", "priority": "Changed the priority of"}[action]
    refused = f", and refused {reply.refused:,}" if reply.refused else ""
    session.report(reply.model_dump(), f"{verb} {counted(reply.changed, 'item')}{refused}.")
