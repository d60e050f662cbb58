"""`workyard tenants`."""

import shlex
from typing import Annotated

import typer

from workyard.cli import terminal
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.values import DEFAULT
lazy from workyard.cli import broker_permissions

app = Noun("tenants create acme", "tenants permissions acme --user erp", in_folder=False)

Tenant = Annotated[
    str, typer.Argument(metavar="TENANT", help="Lower-case letters, digits and hyphens.")
]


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


@app.verb(
    "permissions",
    "tenants permissions acme --user erp | sh",
    "tenants permissions acme --user erp --queue Finance/invoices --publish-only",
)
def permissions(
    session: Session,
    tenant: Tenant,
    queues: Annotated[
        list[str] | None,
        typer.Option("--queue", metavar="FOLDER/QUEUE", help="Publish only to it. Repeatable."),
    ] = None,
    user: Annotated[str | None, typer.Option(help="Default: the tenant's name.")] = None,
    vhost: Annotated[str, typer.Option(help="The virtual host of WORKYARD_AMQP_URL.")] = "/",
    publish_only: Annotated[
        bool, typer.Option("--publish-only", help="It hears no events.")
    ] = False,
) -> None:
    """Print the commands that confine a RabbitMQ user to a tenant.

    The user can publish items, get direct replies, and hear the tenant's events through
    server-named queues or, without --queue, queues whose name starts with `TENANT.`.
    Make the user first, with `rabbitmqctl add_user`.
    """
    commands = broker_permissions.commands(
        tenant, queues or [], user or tenant, vhost, hears=not publish_only
    )
    if session.as_json:
        session.print_json(commands)
    else:
        for command in commands:
            terminal.say(shlex.join(command))
