import socket
from pathlib import Path

import pytest

from tests.jobs.support import define_machine, define_process, run_runner, start

PERFORMER = Path(__file__).with_name("scripts") / "performer.py"


@pytest.fixture
async def runner(yard):
    process = await run_runner(yard, await define_machine(yard, slots=2))
    yield
    await process.stop()


async def test_the_python_client_makes_all_its_queue_calls(clients, yard):
    for name in ("blocking", "asynchronous"):
        await yard.put(f"/queues/{name}", unique_reference=True)
    assert await clients.run("queues.py") == (0, "")
    assert len(await yard.all("/items", status="successful")) == 2


async def test_the_python_client_makes_all_its_job_calls(clients, yard, runner):
    await define_process(yard, "echo", 'cp "$WORKYARD_ARGUMENTS_FILE" "$WORKYARD_OUTPUT_FILE"')
    await define_process(yard, "wait", "sleep 60")
    assert await clients.run("jobs.py") == (0, "")
    assert len(await yard.all("/jobs")) == 8


async def test_the_npm_client_manages_triggers_and_calendars(clients, yard):
    await yard.put("/queues/invoices")
    await define_process(yard)
    assert await clients.run("triggers.cjs") == (0, "done\n")


async def test_a_script_for_uipath_runs_unchanged_as_a_job(clients, yard, runner):
    await yard.put("/queues/invoices")
    item = await yard.post("/queues/invoices/items", payload={"n": 21})
    command = [*clients.python, str(PERFORMER)]
    await yard.put(
        "/processes/book", command=command, env=clients.confinement, uipath_variables=True
    )
    await define_process(yard, "plain", 'test -z "$UIPATH_ACCESS_TOKEN"')
    jobs = [*await start(yard), *await start(yard, "plain")]
    for job in jobs:
        ended = await yard.get(f"/jobs/{job['id']}", wait=60)
        assert ended["state"] == "successful", await yard.get(f"/jobs/{job['id']}/log")
    done = await yard.get(f"/items/{item['id']}")
    assert (done["output"], done["job_id"]) == ({"twice": 42}, jobs[0]["id"])


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("connect.py", "import socket; socket.socket().connect_ex(('127.0.0.1', PORT))"),
        ("lookup.py", "import socket; socket.getaddrinfo('127.0.0.1', PORT)"),
        (
            "client.py",
            "from uipath.platform import UiPath\n"
            "UiPath(base_url='http://127.0.0.1:PORT/org/default').queues.list_items()",
        ),
        ("lookup.cjs", "require('node:dns').lookup('127.0.0.1', () => {})"),
        (
            "client.cjs",
            "const to = {hostname: '127.0.0.1', port: PORT, isSecure: false, accessToken: 't'};"
            "new (require('uipath-orchestrator'))(to).get('/odata/Jobs', {}, () => {})",
        ),
    ],
)
async def test_the_guard_ends_a_client_that_goes_elsewhere(clients, tmp_path, name, script):
    with socket.create_server(("127.0.0.1", 0)) as other:
        (tmp_path / name).write_text(script.replace("PORT", str(other.getsockname()[1])))
        code, printed = await clients.run(tmp_path / name)
        assert (code, printed[:6]) == (97, "Guard:")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
