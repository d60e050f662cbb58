"""`workyard apply`."""

from pathlib import Path
from typing import Annotated

import typer

from workyard.cli.arguments import DryRun
from workyard.cli.session import Session
from workyard.cli.verbs import Noun
lazy from workyard.cli.manifests import applying, planning, reading

app = Noun()


@app.verb("apply", "apply -f workyard.yaml --dry-run", "apply -f workyard.yaml --prune")
def apply(
    session: Session,
    file: Annotated[Path, typer.Option("--file", "-f", help="The manifest, in YAML.")],
    dry_run: DryRun = False,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune",
            help="Delete the folder's triggers, processes and empty queues that the file omits.",
        ),
    ] = False,
) -> None:
    """Make the definitions match a manifest.

    Everything that it names is checked before anything changes. A pause, a disabled trigger and
    a calendar's dates stay as they are, unless the manifest sets them.
    """
    source = reading.read(file)
    plan = planning.plan(session.client, source, session.folder, prune=prune)
    applying.carry_out(session.client, plan, dry_run=dry_run, quiet=session.as_json)
    if session.as_json:
        session.print_json(applying.report(plan, dry_run=dry_run))
