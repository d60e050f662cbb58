"""`workyard webhooks`."""

import base64
import secrets
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import typer

from workyard.cli import terminal
from workyard.cli.arguments import LIMIT, Limit, Name
from workyard.cli.session import Row, Session
from workyard.cli.shapes import Named
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.webhooks import EVENT_NAMES, WebhookSettings

app = Noun("webhooks test chat", "webhooks deliveries chat --state pending", in_folder=False)


def _host(webhook: Row) -> str:
    """The rest of a chat tool's URL is its password."""
    return urlsplit(str(webhook["url"])).hostname or ""


def _events(webhook: Row) -> str:
    return "all" if set(webhook["events"]) == set(EVENT_NAMES) else ", ".join(webhook["events"])


webhooks = Named(app, "webhooks", "webhook")
webhooks.can_list(("host", _host), "enabled", "folders", ("events", _events)).can_show()
webhooks.can_delete("Its undelivered events go with it.")


@app.verb("test")
def test(session: Session, name: Name) -> None:
    """Post one signed test event now."""
    attempt = session.client.request("POST", path("webhooks", name, "test"))
    delivered = f"Delivered. The receiver answered {attempt['status']}."
    session.done(attempt, f"Not delivered: {attempt['error']}" if attempt["error"] else delivered)
    if attempt["error"]:
        raise typer.Exit(1)


@app.verb("deliveries")
def deliveries(
    session: Session,
    name: Name,
    state: Annotated[Literal["pending", "delivered"] | None, typer.Option()] = None,
    limit: Limit = LIMIT,
) -> None:
    """List recent deliveries, each with its last attempt."""
    columns = ["created_at", "event", "state", "attempts", "status", "next_attempt_at", "error"]
    address = path("webhooks", name, "deliveries")
    session.history(address, columns, "No delivery matches.", limit, state=state)


@app.verb("enable")
def enable(session: Session, name: Name) -> None:
    """Deliver events again."""
    session.done(_change(session, name, enabled=True), f"Enabled webhook {name!r}.")


@app.verb("disable")
def disable(session: Session, name: Name) -> None:
    """Deliver no events."""
    session.done(_change(session, name, enabled=False), f"Disabled webhook {name!r}.")


@app.verb("new-secret")
def new_secret(session: Session, name: Name) -> None:
    """Replace the secret that signs deliveries, and print it."""
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
    session.done(_change(session, name, secret=secret) | {"secret": secret}, secret)
    terminal.note("Give it to the receiver. It is shown only now.")


def _change(session: Session, name: str, **changes: Any) -> dict[str, Any]:
    current = session.get(path("webhooks", name))
    kept = {field: current[field] for field in WebhookSettings.model_fields if field != "enabled"}
    return dict(session.client.request("PUT", path("webhooks", name), kept | changes))
