"""Workyard as a newcomer gets it: from a fresh clone, a wheel and a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.deployment import clean_environment

ROOT = Path(__file__).parents[2]
PYTHON = Path(sys.base_prefix, "bin", "python3")

pytestmark = pytest.mark.timeout(600)


def run(*command, cwd):
    env = {name: v for name, v in clean_environment().items() if not name.startswith("MAKE")}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that changes are tested before they are committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test", cwd=folder)
    return folder


def check_demo(*command, cwd):
    before = {process.pid for process in psutil.process_iter()}
    words = " ".join(run(*command, cwd=cwd).split())
    assert "failed 1 retried 1 successful 14" in words
    assert words.endswith("workyard up -f examples/workyard.yaml")
    left = [
        process.info
        for process in psutil.process_iter(["pid", "cmdline", "cwd"])
        if process.pid not in before and "workyard-demo-" in str(process.info)
    ]
    assert left == []


def test_make_demo_sets_up_a_fresh_clone_and_runs_twice(repository, tmp_path):
    run("git", "clone", repository, tmp_path, cwd=ROOT)
    for _ in range(2):
        check_demo("make", "demo", f"PYTHON={PYTHON}", cwd=tmp_path)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_workyard_runs_the_example(repository, tmp_path, source):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, cwd=repository)
        [package] = map(os.fspath, tmp_path.glob("*.whl"))
    run(PYTHON, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--constraint", ROOT / "constraints.txt", package, cwd=tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert "up" in run("venv/bin/workyard", "--help", cwd=tmp_path).split()
    check_demo("venv/bin/python", "examples/demo.py", cwd=tmp_path)
