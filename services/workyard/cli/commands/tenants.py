"""`workyard tenants`."""

from typing import Annotated

import typer

from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.values import DEFAULT

app = Noun("tenants", "tenants create acme", in_folder=False)

Tenant = Annotated[str, typer.Argument(help="Lower-case letters, digits and hyphens.")]


@app.verb("create", "tenants create acme")
def create(session: Session, tenant: Tenant) -> None:
    """Make a tenant, unless it exists. Needs WORKYARD_SECRET."""
    made = session.installer(DEFAULT).request("PUT", path("tenants", tenant))
    first_key = f"workyard keys create USER --role admin --tenant {tenant}"
    session.done(made, f"Tenant {tenant!r} is ready. Make its first key with: {first_key}")


@app.verb("list")
def list_tenants(session: Session) -> None:
    """List the tenants. Needs WORKYARD_SECRET."""
    session.table(session.installer(DEFAULT).entries("/tenants"), ["name", "created_at"], "")
