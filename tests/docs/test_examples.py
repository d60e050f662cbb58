"""The examples in the docs are run as a reader would run them."""

import asyncio
import re
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from tests.items.queue_api import QueueApi
from tests.support.deployment import clean_environment
from workyard.cli.main import app

ROOT = Path(__file__).parents[2]
INTERPRETERS = {"python": (sys.executable, "-c"), "sh": ("sh", "-ec")}


def examples(page, *languages):
    blocks = re.findall(
        r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )
    return [(language, code) for language, code in blocks if language in languages]


async def run(tenant, language, code):
    deployment = tenant.deployment
    env = clean_environment(url=deployment.url, key=tenant.key, amqp_url=deployment.amqp_url)
    code = code.replace("workyard.items.default", f"workyard.items.{tenant.tenant}")
    process = await asyncio.create_subprocess_exec(*INTERPRETERS[language], code, env=env)
    assert await process.wait() == 0, code


@pytest.fixture
async def bills(tenant):
    await tenant.put("/queues/bills")
    return QueueApi(tenant, "bills")


async def test_the_producers_examples_add_their_items(tenant, bills):
    for example in examples("docs/producers.md", "python", "sh"):
        await run(tenant, *example)
    await tenant.wait_for("/queues/bills/stats", new=103)


async def test_each_workers_example_finishes_an_item(tenant, bills):
    for example in examples("docs/workers.md", "python", "sh"):
        await bills.add({"total": "5.00"})
        await run(tenant, *example)
    assert [item["output"] for item in await bills.items()] == [{"booked": True}] * 3


async def test_the_readme_example_books_its_order(tenant):
    await run(tenant, *examples("README.md", "python")[0])
    assert await QueueApi(tenant, "orders").stats("successful") == (1,)


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page.name, target)
        for page in pages
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert links == []


def test_every_command_in_the_docs_exists_with_its_options():
    pages = ["README.md", *(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
    blocks = [code for page in pages for _, code in examples(page, "console", "sh", "bash")]
    lines = re.findall(
        r"^(?:\$ )?(?:\.venv/bin/)?workyard ([^#|>\n]*)", "\n".join(blocks), re.MULTILINE
    )
    assert len(lines) > 10
    root = get_command(app)
    context = root.make_context("workyard", [], resilient_parsing=True)
    for line in lines:
        _, command, words = root.resolve_command(context, line.split())
        if verbs := getattr(command, "commands", None):
            command = verbs[words[0]]
        known = {
            "--help",
            *(name for each in command.params for name in each.opts + each.secondary_opts),
        }
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line
