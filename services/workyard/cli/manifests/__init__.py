"""Definitions as YAML."""

from pathlib import Path

from workyard.cli.manifests.applying import carry_out
from workyard.cli.manifests.planning import plan
from workyard.cli.manifests.reading import read
from workyard.client import Client


def check_file(file: Path) -> None:
    """Check all that can be checked without a server."""
    read(file)


def apply_file(client: Client, file: Path) -> None:
    """Apply the manifest, and print what changes."""
    carry_out(client, plan(client, read(file)))
