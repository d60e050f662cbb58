"""`workyard keys`."""

from datetime import datetime
from typing import Annotated

import typer

from workyard.cli import cells
from workyard.cli.arguments import Id, in_future
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.directory import Role
from workyard.contracts.errors import ForbiddenError, UnauthorizedError
from workyard.contracts.values import DEFAULT
lazy from workyard.client import Client, environment

app = Noun("keys create ada --role operator", "keys list", "keys revoke 7", in_folder=False)


@app.verb("create", "keys create erp --role producer --folder Finance --expires-in 90d")
def create(
    session: Session,
    user: Annotated[str, typer.Argument(metavar="USER", help="Made if needed.")],
    role: Annotated[Role, typer.Option()],
    tenant: Annotated[
        str | None, typer.Option(help="Default: that of WORKYARD_KEY, or the tenant default.")
    ] = None,
    folders: Annotated[
        list[str] | None,
        typer.Option("--folder", metavar="FOLDER", help="Only for this folder. Repeatable."),
    ] = None,
    expires_in: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 90d.")] = None,
    description: str = "",
) -> None:
    """Make a key and print it. It is shown only now.

    With WORKYARD_SECRET this needs no key, which is how a tenant gets its first.
    """
    body = {"user": user, "role": role, "folders": folders or None}
    body |= {"expires_in": expires_in, "description": description}
    made = _key_maker(session, tenant).request("POST", "/keys", body)
    session.done(made, made["key"])


@app.verb("list")
def list_keys(session: Session, user: str | None = None, role: Role | None = None) -> None:
    """List the tenant's keys, also those that have ended."""
    columns = ["id", "user", "role", "folders", "state", "expires_at", "description"]
    session.table(session.client.entries("/keys", user=user, role=role), columns, "No key matches.")


@app.verb("show")
def show(session: Session, id: Id) -> None:
    """Show what a key is for. The key itself is not stored."""
    session.show(session.get(path("keys", id)))


@app.verb("expire", "keys expire 7 24h", "keys expire 7 2027-06-30")
def expire(
    session: Session,
    id: Id,
    at: Annotated[
        datetime, typer.Argument(metavar="TIME", parser=in_future, help="A time, or such as 24h.")
    ],
) -> None:
    """Set when a key ends. Its life can only be shortened."""
    key = session.client.request("PATCH", path("keys", id), {"expires_at": at})
    session.done(key, f"Key {id} of {key['user']!r} ends at {cells.local_time(key['expires_at'])}.")


@app.verb("revoke")
def revoke(session: Session, id: Id) -> None:
    """End a key now. It stops working within five seconds."""
    key = session.get(path("keys", id))
    session.client.request("DELETE", path("keys", id))
    session.done(key | {"state": "revoked"}, f"Revoked key {id} of {key['user']!r}.")


def _key_maker(session: Session, tenant: str | None) -> Client:
    if environment.variable("SECRET"):
        # Whoever works with one tenant's key must not get keys for another without asking.
        own = not tenant and environment.variable("KEY") and _own_tenant(session)
        return session.installer(tenant or own or DEFAULT)
    if tenant and tenant != (own := _own_tenant(session)):
        detail = f"WORKYARD_KEY is for tenant {own!r}. For {tenant!r}, set WORKYARD_SECRET."
        raise ForbiddenError("tenant_forbidden", detail)
    return session.client


def _own_tenant(session: Session) -> str:
    try:
        return str(session.get("/me")["tenant"])
    except UnauthorizedError as error:
        way_out = "With WORKYARD_SECRET and --tenant, no key is needed."
        raise UnauthorizedError(error.code, f"WORKYARD_KEY: {error.detail} {way_out}") from None
