import re
from pathlib import Path

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from workyard.cli.manifests import check_file, schema
from workyard.cli.manifests.reading import read
from workyard.cli.manifests.sections import as_sent
from workyard.contracts.documents import to_python
from workyard.contracts.errors import InvalidError

ROOT = Path(__file__).parents[2]
DOCUMENTED = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/manifests.md").read_text(), re.DOTALL)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        file = tmp_path / "m.yaml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return save


def test_text_stays_as_it_was_typed(saved):
    text = """
        calendars: {Oslo: {holidays: NO, working_hours: [08:00-17:00]}}
        queues: {2027: {retry_abandoned: yes}}
        processes:
          p: {command: [true, 1.10], arguments: {a: 007, b: 17:00, c: no, d: 2027-01-01, e: 5}}
        """
    manifest = as_sent(read(saved(text)).manifest)
    assert manifest["calendars"]["Oslo"]["holidays"] == "NO"
    assert manifest["queues"]["2027"]["retry_abandoned"] is True
    assert manifest["processes"]["p"]["command"] == ["true", "1.10"]
    expected = {"a": "007", "b": "17:00", "c": "no", "d": "2027-01-01", "e": 5}
    assert manifest["processes"]["p"]["arguments"] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_gives_the_same_result(saved, encoding):
    text = "queues:\n  Bücher:\n    description: |\n      one\n      two\n"
    expected = read(saved(text)).manifest
    assert read(saved(text.replace("\n", "\r\n").encode(encoding))).manifest == expected


def test_settings_can_be_shared_through_an_anchor(saved):
    text = "queues:\n  a: &usual {max_retries: 5, sla: 1h}\n  b: {<<: *usual, sla: 2h}"
    queue = read(saved(text)).manifest.queues["b"]
    assert (queue.max_retries, queue.sla) == (5, 7200)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("queues:\n  a: {}\n  a: {}", "line 3: 'a' is already on line 2"),
        ("queues:\n  a: {}\n  A: {}", "line 3: queues.A: This is the same name as 'a'"),
        ("queues:\n  a:\n    sla: 1h\n    max_retry: 2", "line 4: .*Did you mean 'max_retries'"),
        ("folder: a\nqueue: {}", "line 2: .*Did you mean 'queues'"),
        ("queues:\n  a:\n    sla: soon", "line 3: queues.a.sla: A duration is"),
        ("queues:\n  a/b: {}", "line 2: queues.a/b: Only a folder's name"),
        ("queues:\n  a:\n    payload_schema: {type: 5}", "line 3: .*not a JSON Schema"),
        ("processes:\n  p:\n    cwd: x", "line 2: processes.p.command: This is required"),
        ("processes:\n  p:\n    command: run it", "line 3: .*must be a list"),
        ('processes:\n  p:\n    cwd: "C:\\Users"', "line 3: .*in single quotes"),
        ("processes:\n  p:\n    cwd: !env HOME", "line 3: The tag !env is unknown"),
        ("processes: {p: {command: [a], env: {A: {from_hots: B}}}}", "^[^\n]*mean 'from_host'.$"),
        ("processes: {p: {command: [a], env: {A: {secret: s, kye: k}}}}", "^[^\n]*mean 'key'.$"),
        (
            "processes: {p: {command: [a], env: {A: {secret: s}}}}",
            "^[^\n]*A.key: This is required.$",
        ),
        ("calendars:\n  c:\n    holidays: XX", "line 3: .*No public holidays"),
        ("time_triggers:\n  t:\n    process: p\n    cron: 0 25 * * *", "line 4: .*cron"),
        ("time_triggers:\n  t:\n    cron: */5 * * * *", "line 3: .*cron expression, in quotes"),
        ("queues:\n\ta: {}", "line 2: .*not tabs"),
        ("folder: a\n---\nfolder: b", "line 2: .*one manifest"),
        ("# nothing", "this has none"),
        ("queues: &a {b: *a}", "nested 64 deep"),
        ("queues: &a {<<: *a}", "<< takes a map"),
        ("[" * 600, "nested too deeply"),
        ("folder: Bücher".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_a_way_out(saved, text, message):
    with pytest.raises(InvalidError, match=message):
        check_file(saved(text))


def test_the_committed_schema_is_current():
    """Renew it with: workyard export --schema > schemas/manifest.schema.json"""
    assert (ROOT / "schemas/manifest.schema.json").read_text() == schema.as_text()


@pytest.mark.parametrize("text", [*DOCUMENTED, (ROOT / "examples/workyard.yaml").read_text()])
def test_the_documented_manifests_are_valid_also_for_an_editor(saved, text):
    check_file(saved(text))
    validator = jsonschema_rs.validator_for(to_python(schema.as_text().encode()), offline=True)
    validator.validate(as_sent(YAML(typ="safe").load(text)))
    assert not validator.is_valid({"queues": {"a": {"max_retry": 1}}})
