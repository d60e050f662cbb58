"""The rules and the dashboard on a real Prometheus, and what an outage looks like."""

import asyncio
import json
import re
from contextlib import suppress

import aiohttp
import pytest

from tests.jobs.support import Robot, define_machine, define_process, start
from tests.k8s.manifests import ROOT, of_kind
from tests.k8s.tools import serving
from tests.support.waiting import until
from workyard.servers import free_port


async def status_of(deployment, path):
    async with deployment.http.get(deployment.url + path) as reply:
        return reply.status, await reply.text()


async def test_every_rule_and_panel_finds_its_metrics(deployment, tmp_path):
    await deployment.serve("all")
    api = await deployment.tenant("default")
    await api.put("/queues/invoices")
    await api.post("/queues/invoices/items/batch", items=[{}] * 3)
    await api.publish("no-such-queue", {})
    await define_process(api)
    await start(api, count=3)
    await Robot(api, await define_machine(api)).take()
    await api.wait_for_list("/alerts", 1)

    rules = of_kind("production", "PrometheusRule")["workyard"]["spec"]
    dashboard = json.loads((ROOT / "monitoring/dashboard.json").read_text())
    panels = [
        *(t["expr"].replace("$tenant", ".*") for t in p["targets"]) for p in dashboard["panels"]
    ]
    target = {"targets": [deployment.url.removeprefix("http://")]}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.json"],
        "scrape_configs": [{"job_name": "workyard", "static_configs": [target]}],
    }
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "prometheus.json").write_text(json.dumps(settings))
    address = f"127.0.0.1:{free_port()}"

    async def ask(path, **query):
        with suppress(aiohttp.ClientError):
            async with deployment.http.get(
                f"http://{address}/api/v1/{path}", params=query
            ) as reply:
                return (await reply.json())["data"]

    async def values(query):
        found = await ask("query", query=query)
        return found and [float(series["value"][1]) for series in found["result"]]

    with serving(
        tmp_path,
        "prometheus",
        *(f"--config.file={tmp_path}/prometheus.json", f"--storage.tsdb.path={tmp_path}/data"),
        f"--web.listen-address={address}",
    ):
        for query in [*panels, *set(re.findall(r"workyard_\w+", str(rules)))]:
            await until(lambda query=query: values(query), 60)
        assert await values("workyard_ready_items") == [3]
        assert await values("workyard_pending_jobs") == [2]
        assert await values("workyard_running_jobs") == [1]
        assert min(await values("workyard_oldest_ready_item_seconds")) > 0
        assert min(await values("workyard_oldest_pending_job_seconds")) > 0

        async def only_the_true_alerts_are_raised():
            [group] = (await ask("rules"))["groups"]
            raised = {rule["name"] for rule in group["rules"] if rule["alerts"]}
            healthy = all(rule["health"] == "ok" for rule in group["rules"])
            return healthy and raised == {"WorkyardDeadLetters", "WorkyardErrorAlertOpen"}

        await until(only_the_true_alerts_are_raised)


@pytest.mark.parametrize(("dependency", "readiness"), [("broker", 200), ("database", 503)])
async def test_an_outage_is_a_few_log_lines_and_a_metric_and_never_fails_liveness(
    deployment, dependency, readiness
):
    process = await deployment.serve("all")
    for name in ("default", "second", "third"):
        api = await deployment.tenant(name)
    await api.put("/queues/invoices")
    server = deployment.rabbitmq if dependency == "broker" else deployment.postgres
    down = f'workyard_outage{{dependency="{dependency}",service="item-state"}} 1.0'

    async def shows_the_outage():
        return down in (await status_of(deployment, "/metrics"))[1]

    await asyncio.to_thread(server.stop)
    try:
        await until(shows_the_outage)
        assert (await status_of(deployment, "/healthz"))[0] == 200
        assert (await status_of(deployment, "/readyz"))[0] == readiness
        added = await api.call("POST", "/queues/invoices/items", {})
        assert added.status == (201 if readiness == 200 else 503)
    finally:
        await asyncio.to_thread(server.start)

    await until(lambda: process.lines("outage.ended", service="item-state", dependency=dependency))
    assert 1 <= len(process.lines("outage.started", service="item-state")) <= 3
