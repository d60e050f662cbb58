"""UiPath's own clients, installed outside the checkout and kept from UiPath's cloud."""

import asyncio
import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.api import Api

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"
NPM_CLIENT = "uipath-orchestrator@1.1.3"


def installed(pins, commands):
    """A cache folder for these versions, in which the commands have run to their end."""
    folder = user_cache_path("workyard") / "uipath-clients" / hashlib.sha256(pins).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            for command in commands(folder):
                subprocess.run(command, check=True)
            (folder / "complete").touch()
    return folder


@pytest.fixture(scope="session")
def guarded_python():
    pins = HERE / "requirements.txt"
    folder = installed(
        pins.read_bytes() + sys.executable.encode(),
        lambda folder: [
            [sys.executable, "-m", "venv", folder / "venv"],
            [folder / "venv/bin/pip", "install", "--quiet", "--only-binary=:all:", "-r", pins],
        ],
    )
    return [str(folder / "venv/bin/python"), "-I", str(SCRIPTS / "guard.py")]


@pytest.fixture(scope="session")
def node_modules():
    options = ["--ignore-scripts", "--no-audit", "--no-fund"]
    folder = installed(
        NPM_CLIENT.encode(),
        lambda folder: [["npm", "install", "--prefix", folder, *options, NPM_CLIENT]],
    )
    return folder / "node_modules"


@dataclass
class Clients:
    api: Api
    python: list[str]
    node_modules: Path

    @property
    def confinement(self):
        return {
            "ALLOWED_ADDRESS": self.api.deployment.url.removeprefix("http://"),
            "UIPATH_TELEMETRY_ENABLED": "false",
            "UIPATH_TRACING_ENABLED": "false",
            "OTEL_SDK_DISABLED": "true",
            "NO_PROXY": "*",
        }

    async def run(self, script):
        """Return the exit code and what was printed. Nothing is inherited but PATH."""
        node = ["node", "--require", SCRIPTS / "guard.cjs"]
        env = self.confinement | {
            "PATH": os.environ["PATH"],
            "NODE_PATH": str(self.node_modules),
            "UIPATH_URL": f"{self.api.deployment.url}/org/default",
            "UIPATH_ACCESS_TOKEN": self.api.key,
            "UIPATH_FOLDER_PATH": self.api.folder,
            "UIPATH_ROBOT_KEY": "00000000-0000-4000-8000-000000000001",
        }
        command = [*(self.python if Path(script).suffix == ".py" else node), SCRIPTS / script]
        done = await asyncio.to_thread(
            subprocess.run, command, env=env, capture_output=True, text=True, timeout=100
        )
        return done.returncode, done.stdout + done.stderr


@pytest.fixture
def clients(yard, guarded_python, node_modules):
    return Clients(yard, guarded_python, node_modules)
