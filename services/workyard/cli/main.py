"""The entry point. Commands load what they need when they run, so that `--help` is quick."""

import sys

import typer

from workyard.cli import operating
from workyard.cli.commands import definitions, keys, tenants
from workyard.contracts.errors import WorkyardError

app = typer.Typer(
    help="Work queues, triggers and job allocation for software robots.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(operating.app)
app.registered_commands += definitions.app.registered_commands
app.add_typer(keys.app)
app.add_typer(tenants.app)


def main() -> None:
    try:
        app(prog_name="workyard")
    except WorkyardError as error:
        sys.exit(f"Error: {error.detail}")
