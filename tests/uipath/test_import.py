import json
from pathlib import Path

import pytest

from tests.cli.conftest import Terminal

SAVED = Path(__file__).with_name("saved") / "orchestrator.json"


@pytest.fixture
def cli(yard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Terminal(yard, tmp_path)


async def test_the_manifest_applies_once_its_commands_are_filled_in(cli, yard):
    result = await cli.run(f"import-uipath {SAVED}")
    decisions = result.stderr.splitlines()
    named = ("Encrypted", "'Book' needs a command", "'On items' has robots", "'Everywhere' is left")
    assert all(text in line for text, line in zip(named, decisions, strict=True))
    assert "command" in await cli.fails(f"apply -f {cli.write('m.yaml', result.stdout)}")
    cli.write("m.yaml", result.stdout.replace("command: []", "command: [book]"))
    await cli.ok("apply -f m.yaml")
    for path, wanted in {
        "/queues/Invoices": {"max_retries": 2, "unique_reference": True, "sla": 5400},
        "/calendars/Büro": {"time_zone": "Europe/Paris", "dates": ["2099-12-25"]},
        "/processes/Book": {"priority": 60},
        "/time-triggers/Mornings": {
            "count": 2,
            "calendar": "Büro",
            "stop_after": 3600,
            "enabled": True,
        },
        "/queue-triggers/On items": {"min_items": 31, "queue": "Invoices", "enabled": False},
    }.items():
        assert wanted.items() <= (await yard.get(path)).items()
    assert "0.10000000000000000001" in (await yard.call("GET", "/processes/Book")).text


async def test_an_array_that_powershell_saved_gives_the_same(cli, tmp_path):
    things = json.loads(SAVED.read_text())["value"]
    (tmp_path / "a.json").write_text(json.dumps(things[3:]), "utf-16")
    (tmp_path / "b.json").write_text(json.dumps(things[:3], ensure_ascii=False), "utf-8-sig")
    assert await cli.ok("import-uipath a.json b.json") == await cli.ok(f"import-uipath {SAVED}")


async def test_a_manifest_is_for_one_folder_and_a_partial_list_is_noted(cli):
    queues = [
        {"Name": name, "MaxNumberOfRetries": 0, "OrganizationUnitFullyQualifiedName": f"A/{name}"}
        for name in "xy"
    ]
    cli.write("q.json", json.dumps({"@odata.count": 9, "value": queues}))
    assert "A/x, A/y" in await cli.fails("import-uipath q.json")
    comment, *manifest = (await cli.ok("import-uipath q.json --folder A/y")).splitlines()
    assert "one page of a longer list" in comment
    assert manifest == ["folder: A/y", "queues:", "  y:", "    max_retries: 0"]


@pytest.mark.parametrize("text", ["", "<html>", '{"message": "no"}', '{"value": 1}', "[1]"])
async def test_another_file_is_refused_by_its_name(cli, text):
    assert "Error: other.json: " in await cli.fails(
        f"import-uipath {cli.write('other.json', text)}"
    )
