"""`workyard settings`."""

from typing import Annotated

import typer

from workyard.cli.session import Session
from workyard.cli.verbs import Noun

app = Noun("settings show", "settings set time_zone=Europe/Paris", in_folder=False)


@app.verb("show")
def show(session: Session) -> None:
    """Show the settings that are in force."""
    session.show(session.get("/settings"))


@app.verb("set", "settings set history_retention=30d job_count_strategy=per_trigger")
def change(
    session: Session, changes: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...")]
) -> None:
    """Change some settings. The others keep their value."""
    if not all("=" in each for each in changes):
        raise typer.BadParameter("Write each as NAME=VALUE, such as misfire_grace=30s.")
    body = dict(each.split("=", 1) for each in changes)
    session.show(session.client.request("PATCH", "/settings", body))
