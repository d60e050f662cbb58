"""How every command behaves, whatever it is for."""

import asyncio
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from typer.main import get_command

from tests.support.deployment import WORKYARD, clean_environment
from workyard.cli.main import COMMANDS, app
from workyard.servers import free_port

HOSTILE = "[bold]\x1b[2J\x9b31m\u202e\nx"


def every_command():
    root = get_command(app)
    context = root.make_context("workyard", [], resilient_parsing=True)
    for noun in COMMANDS:
        _, command, _ = root.resolve_command(context, [noun])
        yield noun, command
        yield from ((f"{noun} {verb}", c) for verb, c in getattr(command, "commands", {}).items())


def test_every_example_in_the_help_can_be_parsed():
    commands = dict(every_command())
    assert all(commands[noun].epilog for noun in COMMANDS)
    for command in commands.values():
        for line in re.findall(r"workyard ([^|>\n]*)", command.epilog or ""):
            words = shlex.split(line)
            depth = 2 if " ".join(words[:2]) in commands else 1
            commands[" ".join(words[:depth])].make_context("workyard", words[depth:])


def test_the_manual_names_every_command():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    for name, _ in every_command():
        noun, _, verb = name.partition(" ")
        assert re.search(rf"^\| `{noun}\b.*{verb and f'`{verb}'}", manual, re.MULTILINE), name


def test_help_loads_no_large_library():
    code = "import sys, workyard.cli.main as m; m.app(['--help'], standalone_mode=False)"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert not {b"aiohttp", b"pydantic", b"rich", b"asyncpg"} & set(loaded.split())


def test_the_shell_completes_verbs():
    variables = {"_WORKYARD_COMPLETE": "complete_bash", "COMP_CWORD": "2"}
    env = clean_environment() | variables | {"COMP_WORDS": "workyard dead-letters rep"}
    assert subprocess.check_output(WORKYARD, env=env, text=True).split() == ["replay"]


async def test_what_users_wrote_stays_text(cli):
    await cli.api.put("/queues/q", description=HOSTILE)
    item = await cli.api.post("/queues/q/items", reference=HOSTILE, payload={HOSTILE: HOSTILE})

    for line in ("items list", f"items show {item['id']}", "queues show q"):
        assert r"[bold]\x1b[2J\x9b31m\u202e\nx" in await cli.ok(line)
    printed = await cli.ok("items list --json")
    assert not re.search("[\x1b\x9b]", printed)
    assert json.loads(printed)[0]["reference"] == HOSTILE


@pytest.mark.parametrize(
    ("line", "variables", "message"),
    [
        ("queues list", {"url": None}, "WORKYARD_URL is not set"),
        ("queues list", {"url": "localhost"}, "must start with http"),
        ("queues list", {"url": "http://[::1"}, "not usable"),
        ("queues list", {"url": "http://a:b@127.0.0.1"}, "a password"),
        ("queues list", {"key": "one\ntwo"}, "damaged"),
        ("queues list", {"key": "abc"}, "damaged"),
        ("queues list --folder nowhere", {}, "no folder 'nowhere'"),
        ("queues show ''", {}, "1 to 100 characters"),
        ("items add q --key \udcff", {}, "UTF-8"),
        ("items add q {broken", {}, "not JSON"),
        ("items add q @missing.json", {}, "missing.json: No such file"),
        ("items add q --deadline someday", {}, "such as 2027-04-13T17:30"),
        ("items import q .", {}, "Is a directory"),
        ("items import q a.csv --time-zone Pariss", {}, "Did you mean"),
        ("apply -f missing.yaml", {}, "Cannot read missing.yaml"),
        ("settings set misfire=1", {}, "Did you mean"),
        ("job list", {}, "Did you mean 'jobs'"),
    ],
)
async def test_a_mistake_gets_a_sentence(cli, line, variables, message):
    assert message in await cli.fails(line, **variables)


@pytest.mark.parametrize("line", ["status", "items add q", "jobs log 1 --follow"])
async def test_a_stopped_server_is_not_waited_for(cli, line):
    async with asyncio.timeout(20):
        assert "Cannot reach" in await cli.fails(line, url=f"http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("body", ["<html>", "{}", ""])
async def test_some_other_web_server_gets_a_sentence(cli, body):
    async def answer(_):
        return web.Response(text=body)

    other = web.Application()
    other.router.add_route("*", "/{path:.*}", answer)
    async with Server(other) as server:
        for line in ("status", "queues list", "queues pause q", "queues delete q"):
            assert "WORKYARD_URL" in await cli.fails(line, url=str(server.make_url("")))


async def started(cli, line, stdout=subprocess.PIPE):
    env = clean_environment(url=cli.api.deployment.url, key=cli.api.key, folder=cli.api.folder)
    pipes = {"stdout": stdout, "stderr": subprocess.PIPE}
    return await asyncio.create_subprocess_exec(*WORKYARD, *line.split(), env=env, **pipes)


async def test_ctrl_c_ends_a_wait_quietly_and_leaves_the_job(own_cli):
    await own_cli.api.put("/machines/pool")
    await own_cli.api.put("/processes/book", command=["book"])
    child = await started(own_cli, "jobs start book --wait")
    await child.stderr.readuntil(b"stops no job.\n")
    child.send_signal(signal.SIGINT)

    assert (await child.communicate(), child.returncode) == ((b"", b""), 130)
    assert [job["state"] for job in await own_cli.api.all("/jobs")] == ["pending"]


@pytest.mark.parametrize("line", ["items export q", "items list q --limit 0"])
async def test_a_closed_pipe_ends_a_command_quietly(cli, line):
    await cli.api.put("/queues/q")
    await cli.api.post("/queues/q/items")
    unread, pipe = os.pipe()
    os.close(unread)
    child = await started(cli, line, stdout=pipe)
    os.close(pipe)
    assert await child.communicate() == (None, b"")
