import asyncio
import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
from typer.testing import CliRunner

from tests.support.api import Api
from workyard.cli.main import app


@dataclass
class Terminal:
    """Runs commands in this process, as the holder of one key."""

    api: Api
    folder: Path

    async def run(self, line, input=None, **variables):
        settings = {"url": self.api.deployment.url, "key": self.api.key, "secret": None}
        settings |= {"folder": None if self.api.folder == "default" else self.api.folder}
        env = {f"WORKYARD_{name.upper()}": value for name, value in (settings | variables).items()}
        result = await asyncio.to_thread(
            CliRunner().invoke, app, shlex.split(line), input=input, env=env
        )
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return result

    async def ok(self, line, **options):
        result = await self.run(line, **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    async def json(self, line, **options):
        return json.loads(await self.ok(f"{line} --json", **options))

    async def fails(self, line, **options):
        result = await self.run(line, **options)
        assert result.exit_code != 0, result.output
        return result.output

    def write(self, name, text):
        (self.folder / name).write_text(dedent(text), newline="")
        return name


@pytest.fixture
def cli(yard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Terminal(yard, tmp_path)


@pytest.fixture
def own_cli(tenant, tmp_path, monkeypatch):
    """In a tenant of its own."""
    monkeypatch.chdir(tmp_path)
    return Terminal(tenant, tmp_path)
