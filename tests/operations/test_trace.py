import json
import secrets

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from yarl import URL

from tests.jobs.support import define_machine, run_runner
from tests.support.waiting import until
from workyard.servers import free_port

WORKER = "from workyard.client import Client; Client().queue().work(lambda item: None)"
STORY = [
    ("item-state", "item.added"),
    ("queue-monitor", "trigger.fired"),
    ("job-allocator", "job.created"),
    ("job-allocator", "job.started"),
    ("runner", "program.started"),
    ("item-state", "item.started"),
    ("item-state", "item.finished"),
    ("runner", "program.ended"),
    ("job-allocator", "job.finished"),
]


@pytest.fixture
async def collector():
    spans = []

    async def receive(request):
        for batch in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            about = {each.key: each.value.string_value for each in batch.resource.attributes}
            spans.extend((about["service.name"], span) for span in batch.scope_spans[0].spans)
        return web.Response()

    app = web.Application()
    app.router.add_post("/v1/traces", receive)
    await (server := web.AppRunner(app)).setup()
    await web.TCPSite(server, "127.0.0.1", port := free_port()).start()
    yield f"http://127.0.0.1:{port}", spans
    await server.cleanup()


async def test_one_trace_id_tells_an_items_whole_story(deployment, collector, monkeypatch):
    endpoint, spans = collector
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
    server = await deployment.serve("all")
    api = await deployment.tenant("default")
    await run_runner(api, await define_machine(api))
    await api.put("/queues/invoices")
    await api.put("/processes/book", command=["python", "-c", WORKER])
    await api.put("/queue-triggers/on-invoices", queue="invoices", process="book")

    async def has_looked_at_the_empty_queue():
        async with deployment.sql("queue-monitor") as db:
            return await db.fetchval("SELECT queue_id FROM queue_trigger")

    await until(has_looked_at_the_empty_queue)
    trace, parent = secrets.token_hex(16), secrets.token_hex(8)
    headers = {"traceparent": f"00-{trace}-{parent}-01"}
    await api.publish("invoices", {"payload": {"iban": "private"}}, headers=headers)
    await until(lambda: deployment.lines("job.finished", trace_id=trace))

    lines = sorted(deployment.lines(trace_id=trace), key=lambda line: line["time"])
    told = [(line["service"], line["event"]) for line in lines]
    assert [step for step in told if step in STORY] == STORY
    assert all(line["tenant"] == "default" for line in lines if line["service"] != "runner")

    def traced():
        ours = [(service, span) for service, span in spans if span.trace_id.hex() == trace]
        assert {span.parent_span_id.hex() for _, span in ours} <= {parent}
        return {(service, span.name) for service, span in ours}

    await until(lambda: traced() >= {step for step in STORY if step[0] != "runner"})
    assert "private" not in server.log_file.read_text() + str(spans)

    await until(lambda: deployment.lines("fire.settled", trace_id=trace))
    before = deployment.lines()
    await api.post("/queues/invoices/claim", wait=1.5)  # Every loop takes a turn meanwhile.
    assert deployment.lines() == before
    assert all(json.loads(line)["service"] for line in server.log_file.read_text().splitlines())


@pytest.mark.parametrize("path", ["/%6Detrics", "/%69nternal/tenancy/directory"])
async def test_a_private_path_has_only_the_spelling_that_the_ingress_hides(shared, path):
    async with shared.http.get(URL(shared.url + path, encoded=True)) as reply:
        assert reply.status == 404
