"""`workyard runner` against real services."""

import asyncio
import signal
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
from aiohttp import web

from tests.jobs.support import (
    Robot,
    define_machine,
    define_process,
    ended,
    printed,
    run_runner,
    start,
    state_of,
)
from tests.support.api import Api
from tests.support.waiting import until
from workyard.servers import free_port

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These jobs are Linux scripts")

STUBBORN = "trap '' TERM; sleep 60 & echo $$ $!; wait"


@pytest.fixture
async def machine(yard):
    """With its runners, which end with the test."""
    before = len(yard.deployment.processes)
    yield await define_machine(yard, 4)
    for runner in yard.deployment.processes[before:]:
        await runner.kill()


async def running_job(api, script=STUBBORN):
    await define_process(api, script=script)
    [job] = await start(api)
    return job, (await printed(api, job)).split()


async def gone(pids):
    await until(lambda: not any(psutil.pid_exists(int(pid)) for pid in pids))


async def test_bad_jobs_end_with_a_reason_and_leave_the_runner_healthy(yard, machine):
    await run_runner(yard, machine)
    processes = {
        "missing": {"command": ["no-such-program"]},
        "homeless": {"command": ["true"], "cwd": "/no/such/folder"},
        "flood": {"command": ["sh", "-c", "yes | head -c 20000000; echo last; exit 3"]},
        "bytes": {"command": ["printf", r"a\377\000b"]},
        "good": {"command": ["sh", "-c", 'cp "$WORKYARD_ARGUMENTS_FILE" "$WORKYARD_OUTPUT_FILE"']},
    }
    jobs = {}
    for name, spec in processes.items():
        await yard.put(f"/processes/{name}", **spec)
        [job] = await start(yard, name, arguments={"a": [1]})
        jobs[name] = await ended(yard, job)

    assert "was not found" in jobs["missing"]["reason"]
    assert "working directory" in jobs["homeless"]["reason"]
    assert (jobs["flood"]["state"], jobs["flood"]["exit_code"]) == ("faulted", 3)
    assert (await printed(yard, jobs["flood"])).endswith("y\nlast\n")
    assert await printed(yard, jobs["bytes"]) == "a\ufffd\ufffdb"
    assert (jobs["good"]["state"], jobs["good"]["output"]) == ("successful", {"a": [1]})


async def test_a_job_that_obeys_a_stop_succeeds_and_one_that_does_not_is_killed(yard, machine):
    await run_runner(yard, machine)
    polite, _ = await running_job(yard, "trap 'exit 0' TERM; sleep 60 & echo ready; wait")
    await define_process(yard, script=STUBBORN)
    [stubborn] = await start(yard, kill_after=0.1)
    pids = (await printed(yard, stubborn)).split()

    for job in (polite, stubborn):
        await yard.post(f"/jobs/{job['id']}/stop")

    assert (await ended(yard, polite))["state"] == "successful"
    killed = await ended(yard, stubborn)
    assert killed["state"] == "stopped"
    assert "kill_after" in killed["reason"]
    await gone(pids)


async def test_a_job_holds_no_secret_and_its_key_ends_with_it(yard, machine):
    deployment = yard.deployment
    secrets = {name: getattr(deployment, name) for name in ("secret", "database_url", "amqp_url")}
    runner = await run_runner(yard, machine, **secrets)
    await yard.put("/queues/invoices")
    job, words = await running_job(yard, 'echo "$(env)"; sleep 60')
    variables = dict(word.split("=", 1) for word in words if word.startswith("WORKYARD_"))
    worker = Api(deployment, variables["WORKYARD_KEY"], yard.tenant, yard.folder)
    await worker.post("/queues/invoices/items")

    await yard.post(f"/jobs/{job['id']}/kill")

    for secret in (*secrets.values(), runner.env["WORKYARD_KEY"]):
        assert secret not in " ".join(words)

    async def refused():
        return (await worker.call("POST", "/queues/invoices/items", {})).status == 401

    await until(refused)


async def test_a_killed_runner_leaves_no_process_and_its_restart_faults_the_job(yard, machine):
    runner = await run_runner(yard, machine)
    await yard.put("/queues/invoices")
    job, (key, *pids) = await running_job(yard, "sleep 60 & echo $WORKYARD_KEY $$ $!; wait")
    worker = Api(yard.deployment, key, yard.tenant, yard.folder)
    item = await worker.post("/queues/invoices/items", start=True)

    await runner.kill()

    await gone(pids)
    await runner.start()
    assert "restarted without it" in (await ended(yard, job))["reason"]
    await yard.wait_for(f"/items/{item['id']}", status="abandoned")


async def test_the_first_signal_drains_and_the_second_kills(yard, machine, tmp_path):
    runner = await run_runner(yard, machine)
    patient, _ = await running_job(yard, f"echo go; until [ -e {tmp_path}/go ]; do sleep .02; done")
    stubborn, pids = await running_job(yard)

    runner.child.send_signal(signal.SIGTERM)

    async def draining():
        return (await yard.all(f"/machines/{machine}/hosts"))[0]["draining"]

    await until(draining)
    [later] = await start(yard)
    (tmp_path / "go").touch()
    assert (await ended(yard, patient))["state"] == "successful"
    assert await runner.stop() == 0
    assert "runner was shut down" in (await ended(yard, stubborn))["reason"]
    assert await state_of(yard, later) == "pending"
    assert await yard.all(f"/machines/{machine}/hosts") == []
    await gone(pids)


async def test_a_replaced_runner_ends_its_jobs_and_says_why(yard, machine):
    runner = await run_runner(yard, machine, "--host", "twin")
    _, pids = await running_job(yard)

    await Robot(yard, machine, "twin").poll()

    await until(lambda: runner.child.poll() == 3)
    assert "A newer runner has connected" in runner.log_file.read_text()
    await gone(pids)


@asynccontextmanager
async def losing_first_replies(deployment):
    """A proxy that loses the first reply to carry a job, and the first to acknowledge its end."""
    lost = set()

    async def forward(request):
        async with deployment.http.post(
            deployment.url + request.path,
            data=await request.read(),
            headers={"Authorization": request.headers["Authorization"]},
        ) as reply:
            body = await reply.read()
        kind = request.path.rpartition("/")[2]
        if kind not in lost and (kind != "poll" or b'"command"' in body):
            lost.add(kind)
            request.transport.abort()
        return web.Response(status=reply.status, body=body)

    server = web.ServerRunner(web.Server(forward, handler_cancellation=True), shutdown_timeout=0.01)
    await server.setup()
    try:
        await web.TCPSite(server, "127.0.0.1", port := free_port()).start()
        yield f"http://127.0.0.1:{port}", lost
    finally:
        await server.cleanup()


async def test_lost_replies_neither_lose_a_job_nor_start_it_twice(yard, machine, tmp_path):
    await define_process(yard, script=f"echo run | tee -a {tmp_path}/runs")
    async with losing_first_replies(yard.deployment) as (url, lost):
        runner, [job] = await asyncio.gather(run_runner(yard, machine, url=url), start(yard))

        assert (await ended(yard, job))["state"] == "successful"
        assert await runner.stop() == 0

    assert lost == {"poll", "log", "finish"}
    assert (tmp_path / "runs").read_text() == await printed(yard, job) == "run\n"
