"""`workyard import-uipath`."""

from pathlib import Path
from typing import Annotated

import typer

from workyard.cli import terminal
from workyard.cli.verbs import Noun, examples
from workyard.contracts.errors import InvalidError, WorkyardError
lazy from workyard.cli.manifests import exporting
lazy from workyard.files.text import TextFile
lazy from workyard.uipath.importing import Import

app = Noun()


@app.command(
    "import-uipath",
    epilog=examples("import-uipath queues.json triggers.json releases.json > workyard.yaml"),
)
def import_uipath(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    folder: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take this folder's. Default: the files'.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251. Default: detected.")] = None,
) -> None:
    """Print a manifest from JSON that was saved from an Orchestrator's API.

    It reads QueueDefinitions, ProcessSchedules, Calendars and Releases, and lists what is left
    for you to decide. It needs no server, and changes nothing.
    """
    imported = Import(folder)
    for path in files:
        try:
            with path.open("rb") as file, TextFile(file, encoding).reading() as text:
                imported.read(path.name, text.read())
        except OSError as error:
            raise InvalidError("unreadable_file", f"{path}: {error.strerror}.") from None
        except WorkyardError as error:
            detail = error.detail.replace("The body", "It")
            raise InvalidError(error.code, f"{path}: {detail}") from None
    manifest = imported.finish()
    for decision in dict.fromkeys(imported.decisions):
        typer.echo(f"# To decide: {terminal.plain(decision)}".encode())
        terminal.note(f"To decide: {decision}")
    typer.echo(exporting.as_yaml(manifest), nl=False)
