"""The examples of the page on jobs, with a real runner."""

import pytest

from tests.docs.test_examples import examples, run
from tests.jobs.support import run_runner


@pytest.fixture(autouse=True)
async def runner(tenant):
    await tenant.put("/machines/local")
    runner = await run_runner(tenant, "local")
    yield
    await runner.stop()


async def test_the_first_example_runs_a_job(tenant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".workyard").mkdir()
    (tmp_path / ".workyard/env").write_text(
        f"WORKYARD_URL={tenant.deployment.url}\nWORKYARD_KEY={tenant.key}\n"
    )
    [(language, code)] = examples("docs/jobs.md", "sh")
    await run(tenant, language, f"unset WORKYARD_URL WORKYARD_KEY\n{code}")
    await tenant.wait_for_list("/jobs", 1, state="successful")


async def test_the_python_example_passes_arguments_and_gets_output(tenant, capfd):
    (_, program), starter = examples("docs/jobs.md", "python")
    await tenant.put("/processes/report", command=["python", "-c", program])
    await run(tenant, *starter)
    assert "successful {'title': 'Sales in the north'}" in capfd.readouterr().out
