"""The entry point. Commands load what they need when they run, so that `--help` is quick."""

import io
import sys
from importlib import import_module
from typing import Any, override

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_group

from workyard.cli import operating, terminal
from workyard.cli.verbs import examples
from workyard.contracts.errors import WorkyardError

COMMANDS = frozendict(
    {
        "status": "Show what is waiting, running and wrong, on one screen.",
        "apply": "Make the definitions match a manifest.",
        "export": "Print the definitions as a manifest.",
        "import-uipath": "Print a manifest from JSON saved from a UiPath Orchestrator.",
        "queues": "See, pause and resume queues.",
        "items": "Add, import, find and change work items.",
        "reviews": "Review failed and abandoned items.",
        "dead-letters": "See and replay messages that could not be accepted.",
        "processes": "See the commands that jobs run.",
        "jobs": "Start, follow and stop jobs.",
        "machines": "See machines, and the hosts that are connected.",
        "accounts": "See the accounts as which jobs run.",
        "triggers": "See, run and explain time and queue triggers.",
        "calendars": "See calendars, and upload non-working days.",
        "alerts": "See and resolve alerts.",
        "webhooks": "Test webhooks, and see their deliveries.",
        "audit": "See who changed what.",
        "folders": "Make and delete folders.",
        "settings": "See and change the tenant's settings.",
        "users": "Make and delete users.",
        "keys": "Make, list and end keys.",
        "tenants": "Make tenants, and confine their broker users.",
    }
)
"""Each is the `app` of the module of that name in `commands`."""


class _Workyard(TyperGroup):
    """Has a stand-in for each command, which is enough to list it, until it is called."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary))

    @override
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            group = get_group(import_module(f"workyard.cli.commands.{name.replace('-', '_')}").app)
            group.name, group.help = name, COMMANDS[name]
            self.add_command(group.commands.get(name, group))  # `status` has no verbs.
        return super().resolve_command(ctx, args)

    @override
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except WorkyardError as error:
            for line in f"Error: {error.detail}".split("\n"):
                terminal.note(line)
            raise typer.Exit(1) from None


app = typer.Typer(
    cls=_Workyard,
    help="Work queues, triggers and job allocation for software robots.",
    epilog=examples(
        "up -f examples/workyard.yaml",
        "items import invoices invoices.csv",
        "status",
        "jobs --help",
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(operating.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every script.
    app(prog_name="workyard")
