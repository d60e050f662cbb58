"""Jobs as real processes."""

import asyncio
import json
import os
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
from msgspec import Raw

from tests.support.waiting import until
from workyard.contracts import limits
from workyard.contracts.runners import Assignment
from workyard.runner.execution import Controls
from workyard.runner.job_log import JobLog
from workyard.runner.local.execute import run_locally

pwd = pytest.importorskip("pwd", reason="These jobs are POSIX shell scripts")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux adopts daemons")
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="Only root may switch users")

URL = "http://workyard.invalid"
ASSIGNMENT = {
    "id": 7,
    "process": "book",
    "folder": "finance",
    "cwd": None,
    "env": {},
    "os_user": None,
    "key": "job-key",
    "queue": None,
    "trigger": None,
    "scheduled_at": None,
    "traceparent": "00-trace",
}
# Prints its own pid, a child's and a daemon's. All three ignore SIGTERM.
FAMILY = """
trap '' TERM
sleep 60 & child=$!
daemon=$(setsid sh -c 'echo $$; exec sleep 60 >&2' &)
echo $$ $child $daemon
"""


class Run:
    def __init__(self, command, **fields):
        command = ["sh", "-c", command] if isinstance(command, str) else command
        self.controls = Controls()
        self.log = JobLog()
        self.chunks = self.log.chunks()
        assignment = Assignment(**ASSIGNMENT | fields, command=command)
        self.task = asyncio.create_task(
            run_locally(assignment, self.controls, self.log, url=URL, runner_key="runner-key")
        )

    async def printed(self):
        return await asyncio.wait_for(anext(self.chunks), 10)

    async def pids(self):
        return [int(pid) for pid in (await self.printed()).split()]

    async def ended(self):
        outcome = await asyncio.wait_for(self.task, 10)
        self.log.close()
        return outcome, "".join([chunk async for chunk in self.chunks])


def alive(pids):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in pids if runs(pid)]


async def environment(**fields):
    _, text = await Run(["env"], **fields).ended()
    return dict(line.split("=", 1) for line in text.splitlines())


async def test_arguments_and_output_keep_their_exact_bytes():
    arguments = b'{"n": 1e400, "d": 0.10000000000000000000001, "s": "\\u0000"}'
    script = 'cp "$WORKYARD_ARGUMENTS_FILE" "$WORKYARD_OUTPUT_FILE"'

    outcome, _ = await Run(script, arguments=Raw(arguments)).ended()

    assert (outcome.state, outcome.exit_code, outcome.reason) == ("successful", 0, None)
    assert bytes(outcome.output) == arguments


async def test_both_streams_are_one_log_and_stdin_is_empty(tmp_path):
    outcome, text = await Run("cat; echo a; echo b >&2; pwd -P", cwd=str(tmp_path)).ended()

    assert text == f"a\nb\n{tmp_path.resolve()}\n"
    assert bytes(outcome.output) == b"null"


async def test_no_shell_reads_the_command():
    _, text = await Run(["echo", "$HOME; *"]).ended()
    assert text == "$HOME; *\n"


async def test_the_folder_is_private_and_removed():
    _, text = await Run('ls -ld "$(dirname "$WORKYARD_STOP_FILE")"').ended()

    assert text.startswith("drwx------")
    assert not Path(text.split()[-1]).exists()


@pytest.mark.parametrize(
    ("command", "fields", "cause"),
    [
        ("exit 3", {}, "exited with code 3"),
        ("kill -KILL $$", {}, "signal SIGKILL"),
        ("kill 0", {}, "signal SIGTERM"),
        (["no-such-program"], {}, "'no-such-program' was not found"),
        ([__file__], {}, "cannot be run: Permission denied"),
        ("true", {"cwd": "/no/such/folder"}, "working directory '/no/such/folder'"),
        ("true", {"os_user": "no-such-user"}, "no user 'no-such-user'"),
        ("true", {"env": {"A": {"from_host": "NO_SUCH_NAME"}}}, "NO_SUCH_NAME"),
        ('echo "{" > "$WORKYARD_OUTPUT_FILE"', {}, "not valid JSON"),
        ('echo "{" > "$WORKYARD_OUTPUT_FILE"; exit 2', {}, "exited with code 2"),
        (f'echo {"[" * 65}{"]" * 65} > "$WORKYARD_OUTPUT_FILE"', {}, "nested more than 64"),
        ('head -c 1048577 /dev/zero > "$WORKYARD_OUTPUT_FILE"', {}, "limit is 1 MiB"),
        ('mkfifo "$WORKYARD_OUTPUT_FILE"', {}, "not a regular file"),
        ('ln -s "$WORKYARD_ARGUMENTS_FILE" "$WORKYARD_OUTPUT_FILE"', {}, "cannot be read"),
    ],
)
async def test_a_fault_names_its_cause(command, fields, cause):
    outcome, _ = await Run(command, **fields).ended()

    assert outcome.state == "faulted"
    assert cause in outcome.reason


async def test_a_job_gets_only_ordinary_variables_and_its_own(monkeypatch):
    for name in ("WORKYARD_KEY", "WORKYARD_SECRET", "WORKYARD_AMQP_URL", "CLOUD_TOKEN"):
        monkeypatch.setenv(name, "withheld")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("SAP_PASSWORD", "from the host")

    found = await environment(
        env={"PASSWORD": {"from_host": "SAP_PASSWORD"}, "MODE": "test", "WORKYARD_JOB_ID": "1"},
        trigger="nightly",
        scheduled_at=datetime(2030, 1, 2, tzinfo=UTC),
    )

    expected = {
        "TZ": "Asia/Tokyo",
        "PASSWORD": "from the host",
        "MODE": "test",
        "WORKYARD_URL": URL,
        "WORKYARD_KEY": "job-key",
        "WORKYARD_JOB_ID": "7",
        "WORKYARD_FOLDER": "finance",
        "WORKYARD_TRIGGER": "nightly",
        "WORKYARD_SCHEDULED_AT": "2030-01-02T00:00:00Z",
        "TRACEPARENT": "00-trace",
    }
    assert expected.items() <= found.items()
    assert "withheld" not in found.values()
    assert not {"WORKYARD_QUEUE", "SAP_PASSWORD", "PYTHONPATH"} & found.keys()


@pytest.mark.parametrize(
    ("name", "value"),
    [("WORKYARD_SECRET", "signing"), ("ALIAS", "signing"), ("ALIAS", "runner-key")],
)
async def test_a_process_cannot_ask_for_the_runners_secrets(monkeypatch, name, value):
    monkeypatch.setenv("WORKYARD_SECRET", "signing")
    monkeypatch.setenv(name, value)

    outcome, text = await Run(["env"], env={"A": {"from_host": name}}).ended()

    assert (outcome.state, text) == ("faulted", "")
    assert name in outcome.reason
    assert value not in outcome.reason


@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="Not in a virtual environment")
async def test_python_is_the_runners_and_its_log_is_live():
    run = Run(["python", "-c", "import sys, time; sys.stdout.write(sys.prefix); time.sleep(60)"])

    assert await run.printed() == sys.prefix
    run.controls.kill.set()
    await run.ended()


@root_only
async def test_a_job_runs_as_its_os_user():
    nobody = pwd.getpwnam("nobody")
    script = 'echo $(id -u) $(id -G) $HOME; cp "$WORKYARD_ARGUMENTS_FILE" "$WORKYARD_OUTPUT_FILE"'

    outcome, text = await Run(script, os_user="nobody", cwd="/").ended()

    assert text.split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir]
    assert bytes(outcome.output) == b"{}"


async def test_a_runner_that_is_not_root_says_that_it_may_not_switch(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 12345)

    outcome, _ = await Run("true", os_user="root").ended()

    assert outcome.state == "faulted"
    assert "may not switch to the user 'root'" in outcome.reason


@pytest.mark.parametrize(
    ("on_sigterm", "state"),
    [('test -e "$WORKYARD_STOP_FILE"; exit $?', "successful"), ("exit 1", "stopped")],
)
async def test_after_a_stop_the_exit_code_decides(on_sigterm, state):
    run = Run(f"trap '{on_sigterm}' TERM; sleep 60 & echo ready; wait")
    await run.printed()

    run.controls.stop.set()

    outcome, _ = await run.ended()
    assert outcome.state == state


WORKER = """
import signal, subprocess, sys
step = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("ready", flush=True)
signal.sigwait([signal.SIGTERM])
step.communicate()
print("the item's last step gave", step.returncode)
"""


@pytest.mark.parametrize("wrappers", [1, 2])
async def test_a_stop_lets_a_worker_behind_wrapper_scripts_finish_its_item(wrappers):
    run = Run(["sh", "-c", '"$@"; echo unreached', "sh"] * wrappers + ["python", "-c", WORKER])
    await run.printed()

    run.controls.stop.set()

    outcome, text = await run.ended()
    assert text.strip() == "the item's last step gave 0"
    assert (outcome.state, outcome.exit_code) == ("stopped", -signal.SIGTERM)


@linux_only
async def test_what_outlives_a_stopped_program_is_waited_for_until_a_kill():
    survivor = "trap 'echo told' TERM; echo $$; while :; do sleep .05; done"
    run = Run(["sh", "-c", 'sh -c "$0"; :', survivor])
    pids = await run.pids()
    run.controls.stop.set()
    assert await run.printed() == "told\n"
    assert alive(pids)

    run.controls.kill.set()

    outcome, _ = await run.ended()
    assert (outcome.reason, alive(pids)) == ("It was killed.", [])


@linux_only
async def test_kill_ends_a_tree_that_ignores_a_stop():
    run = Run(FAMILY + 'until [ -e "$WORKYARD_STOP_FILE" ]; do sleep .01; done; echo no; wait')
    pids = await run.pids()
    run.controls.stop.set()
    await run.printed()
    assert len(alive(pids)) == 3

    run.controls.kill.set()

    outcome, _ = await run.ended()
    assert outcome.state == "stopped"
    assert not any(map(psutil.pid_exists, pids))


@linux_only
async def test_what_a_finished_job_left_running_is_ended():
    outcome, text = await Run(FAMILY).ended()

    assert outcome.state == "successful"
    assert [psutil.pid_exists(int(pid)) for pid in text.split()] == [False] * 3


@linux_only
@pytest.mark.parametrize("while_killing", [False, True])
async def test_a_cancelled_run_leaves_nothing(while_killing):
    run = Run(FAMILY + "wait")
    pids = await run.pids()
    if while_killing:
        run.controls.kill.set()
        for _ in range(10):
            await asyncio.sleep(0)

    run.task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await run.task
    assert not alive(pids)


async def test_a_job_does_not_outlive_its_supervisor():
    run = Run("sleep 60 & echo $PPID $$ $!; wait")
    supervisor, *pids = await run.pids()

    os.kill(supervisor, signal.SIGKILL)

    outcome, _ = await run.ended()
    assert outcome.state == "faulted"
    await until(lambda: not alive(pids))


async def test_a_flood_is_drained_and_bounded():
    outcome, text = await Run("echo first; yes | head -c 50000000; echo last").ended()

    assert outcome.state == "successful"
    assert (text[:6], text[-5:]) == ("first\n", "last\n")
    assert len(text) <= limits.JOB_LOG_BYTES


RUNNER = """
import asyncio, json, sys
from workyard.contracts.runners import Assignment
from workyard.runner.execution import Controls
from workyard.runner.job_log import JobLog
from workyard.runner.local.execute import run_locally

async def main():
    log = JobLog()
    assignment = Assignment(**json.loads(sys.argv[1]))
    job = asyncio.create_task(run_locally(assignment, Controls(), log, url="", runner_key=""))
    print(await anext(log.chunks()), flush=True)
    await job

asyncio.run(main())
"""


@linux_only
async def test_a_killed_runner_leaves_no_process_and_no_file(tmp_path):
    assignment = json.dumps(ASSIGNMENT | {"command": ["sh", "-c", FAMILY + "wait"]})
    runner = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", RUNNER, assignment),
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        pids = [int(pid) for pid in (await runner.stdout.readline()).split()]
        assert len(alive(pids)) == 3
        # A terminal sends Ctrl-C only to processes of its own session.
        assert os.getsid(runner.pid) not in map(os.getsid, pids)
    finally:
        runner.kill()
        await runner.wait()

    await until(lambda: not alive(pids) and not any(tmp_path.iterdir()))
