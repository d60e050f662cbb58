"""The operator's tables list exactly what the code has."""

import re
from pathlib import Path

from pydantic import TypeAdapter

from workyard.cli.serving import blueprints
from workyard.contracts.models import Duration
from workyard.item_state import deadlines
from workyard.job_allocator import troubles
from workyard.kit.config import Config

ROOT = Path(__file__).parents[2]
SOURCE = "\n".join(
    file.read_text() for root in ("services", "shared") for file in (ROOT / root).rglob("*.py")
)


def rows(page, heading=None):
    text = (ROOT / "docs" / page).read_text()
    text = text.split(f"## {heading}\n")[1].split("\n## ")[0] if heading else text
    return [line.split(" | ") for line in text.splitlines() if line.startswith("| `")]


def listed(page, heading=None):
    return {*re.findall(r"`(.+?)`", row[0]) for row in rows(page, heading)}


def in_source(pattern):
    return set(re.findall(pattern, SOURCE))


def test_every_setting_is_documented_with_its_default_period():
    assert listed("configuration.md") == {f"WORKYARD_{n.upper()}" for n in Config.model_fields}
    for name, default, _ in rows("configuration.md", "Periods"):
        field = Config.model_fields[name.strip("| `").removeprefix("WORKYARD_").lower()]
        assert TypeAdapter(Duration).validate_python(default.strip("`")) == field.default


def test_every_log_event_is_documented():
    logging = r"(?:log\.(?:info|warning|error)|\.log|tell|_announce|lines\.append)\("
    calls = in_source(logging + r'((?:[^()"]|\([^()]*\))*?\(?"[^()]*)')
    events = {*re.findall(r'"([a-z_]+\.[a-z_]+)"', call) for call in calls}
    events |= {f"item.{action}" for action in in_source(r'\.record\(\s*"(\w+)"')}
    events |= {f"job.{state}" for state in in_source(r'_order\(change, .*\), "(\w+)"')}
    assert listed("logs.md", "Events") == events | {"library.said"}


def test_every_alert_code_is_documented():
    codes = in_source(r'\.alert\(\s*[^,]+,\s*"(\w+)"')
    for constant in in_source(r"\.alert\(\s*[^,]+,\s*(?:\w+\.)?([A-Z_]+),"):
        codes |= in_source(rf'\n{constant} = "(\w+)"')
    codes |= {f"items_{status}" for status in in_source(r'_trouble\(\s*"(\w+)"')}
    codes |= {*deadlines.CODES, troubles.PENDING.code, troubles.RUNNING.code}
    assert listed("operations.md", "Workyard's alerts") == codes


def test_every_prometheus_rule_is_documented():
    rules = re.findall(r"alert: (\w+)", (ROOT / "monitoring/rules.yaml").read_text())
    assert listed("operations.md", "Prometheus alerts") == set(rules)


async def test_every_metric_is_documented(shared):
    async with shared.http.get(f"{shared.url}/metrics") as reply:
        served = set(re.findall(r"# TYPE (workyard_\w+)", await reply.text()))
    read = {*reading.meanings for each in blueprints(["all"]) for reading in each.readings}
    names = served | {f"workyard_{name}" for name in (*read, "dead_letters")}
    assert listed("operations.md", "Metrics") == names - {"workyard_faults_created"}
