"""`workyard export`."""

from typing import Annotated

import typer

from workyard.cli.session import Session
from workyard.cli.verbs import Noun
lazy from workyard.cli.manifests import exporting, schema

app = Noun()


@app.verb("export", "export > workyard.yaml", "export --schema > manifest.schema.json")
def export(
    session: Session,
    json_schema: Annotated[
        bool, typer.Option("--schema", help="Print a manifest's JSON Schema instead, for editors.")
    ] = False,
) -> None:
    """Print the definitions of one folder, and those of the tenant, as a manifest.

    Settings that have their default value are left out. Needs an admin's key.
    """
    if json_schema:
        typer.echo(schema.as_text(), nl=False)
    elif session.as_json:
        session.print_json(exporting.manifest_of(session.client))
    else:
        typer.echo(exporting.as_yaml(exporting.manifest_of(session.client)), nl=False)
