"""`workyard keys`."""

from typing import Annotated

import typer

from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.directory import Role
from workyard.contracts.errors import ForbiddenError
from workyard.contracts.values import DEFAULT
lazy from workyard.client import Client, environment

app = Noun("keys", "keys create ada --role operator", in_folder=False)


@app.verb("create", "keys create ada --role operator")
def create(
    session: Session,
    user: Annotated[str, typer.Argument(help="Made if needed.")],
    role: Annotated[Role, typer.Option()],
    tenant: Annotated[
        str | None, typer.Option(help="Default: that of WORKYARD_KEY, or the tenant default.")
    ] = None,
    folders: Annotated[
        list[str] | None, typer.Option("--folder", help="Only for this folder. Repeatable.")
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
    return str(session.client.request("GET", "/me")["tenant"])
