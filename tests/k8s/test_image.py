"""The Dockerfile's commands, run without Docker on only the files that it copies."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.k8s.manifests import ROOT
from tests.k8s.tools import run
from tests.support.deployment import Process, clean_environment


@pytest.mark.timeout(600)
async def test_the_dockerfile_installs_a_workyard_that_starts(deployment, tmp_path):
    text = (ROOT / "Dockerfile").read_text().replace("/opt/workyard", str(tmp_path / "opt"))
    steps = [line.split(" ", 1) for line in text.splitlines() if line]
    allowed = (ROOT / ".dockerignore").read_text().split()
    (build := tmp_path / "build").mkdir()
    (base := tmp_path / "base").mkdir()
    run(Path(sys.base_prefix, "bin", "python3"), "-m", "venv", base)  # Python and pip, as in FROM
    path = f"{base / 'bin'}:{os.defpath}"
    for instruction, rest in steps:
        if instruction == "COPY" and not rest.startswith("--from"):
            *sources, target = rest.split()
            for source in sources:
                assert f"!{source}" in allowed
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(
                    ROOT / source, build / target
                )
        elif instruction == "RUN":
            run("sh", "-c", rest, cwd=build, env=clean_environment() | {"PATH": path})
    shutil.rmtree(build)

    last = dict(steps)
    assert last["USER"] == "10001:10001"
    port = str(deployment.ports["gateway"])
    words = json.loads(last["ENTRYPOINT"]) + json.loads(last["CMD"])
    command = [{"0.0.0.0": "127.0.0.1", last["EXPOSE"]: port}.get(word, word) for word in words]
    env = {
        "PATH": last["ENV"].removeprefix("PATH=").replace("$PATH", os.defpath),
        "WORKYARD_DATABASE_URL": deployment.database_url,
        "WORKYARD_AMQP_URL": deployment.amqp_url,
        "WORKYARD_SECRET": deployment.secret,
    }
    deployment.processes.append(server := Process(command, env, tmp_path / "log", deployment.url))
    with server.log_file.open("w") as log:
        server.child = subprocess.Popen(command, env=env, cwd=tmp_path, stdout=log, stderr=log)
    await server.ready()
    await (await deployment.tenant("default")).put("/queues/invoices")
    async with deployment.http.get(f"{deployment.url}/docs") as page:
        assert page.status == 200
    run("python", "-c", "import workyard.runner.kubernetes.courier", env=env, cwd=tmp_path)
    assert await server.stop() == 0
