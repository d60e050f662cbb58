"""`workyard up` with the example: what it keeps, and what it never gives away."""

import json
import signal
import sys
from pathlib import Path

import aio_pika
import jsonschema_rs
from dotenv import dotenv_values

from tests.items.queue_api import QueueApi
from tests.support.api import Api
from tests.support.deployment import clean_environment
from tests.support.waiting import until
from workyard.contracts import event_schemas
from workyard.contracts.events import PUBLIC
from workyard.servers import free_port

ROOT = Path(__file__).parents[2]
MARKER = "MARKER7f3a"


async def start(up, data):
    await up.start()
    await until(lambda: (data / "env").exists() or up.child.poll() is not None, 100)
    assert up.child.poll() is None, up.log_file.read_text()
    return dotenv_values(data / "env")


async def test_data_and_keys_survive_a_stop_and_a_kill(deployment, tmp_path):
    data = tmp_path / "data"
    arguments = ["up", "--data-dir", str(data), "--port", str(free_port())]
    up = deployment.run(arguments, clean_environment())
    try:
        variables = await start(up, data)
        assert (data / "env").stat().st_mode & 0o777 == 0o600
        admin = Api(deployment, variables["WORKYARD_KEY"], "default", url=variables["WORKYARD_URL"])
        await admin.put("/queues/q")
        for count, how in enumerate((signal.SIGKILL, signal.SIGINT), 1):
            await QueueApi(admin, "q").add()
            assert await up.stop(how) == (0 if how == signal.SIGINT else -how)
            (data / "env").unlink(missing_ok=True)
            assert await start(up, data) == variables
            assert await QueueApi(admin, "q").stats("new") == (count,)
        second = await deployment.run(arguments, clean_environment()).start()
        await until(lambda: second.child.poll() == 1)
        assert "is running in" in second.log_file.read_text()
    finally:
        await up.stop()


async def test_no_payload_key_or_secret_reaches_a_log_an_event_an_audit_entry_or_a_job(
    deployment, tmp_path
):
    data, secret = tmp_path / "data", f"{MARKER}-signing-secret"
    servers = {"database_url": deployment.database_url, "amqp_url": deployment.amqp_url}
    up = deployment.run(
        [
            "up",
            "--data-dir",
            str(data),
            "--port",
            str(free_port()),
            "-f",
            str(ROOT / "examples/workyard.yaml"),
        ],
        clean_environment(secret=secret, log_level="debug", **servers),
    )
    variables = await start(up, data)
    admin = Api(deployment, variables["WORKYARD_KEY"], "default", url=variables["WORKYARD_URL"])
    events = []
    async with admin.channel() as channel:
        heard = await channel.declare_queue(exclusive=True)
        await heard.bind("workyard.events.default", "#")

        async def keep(message: aio_pika.IncomingMessage):
            events.append(json.loads(message.body))

        await heard.consume(keep, no_ack=True)

        invoice = {"number": MARKER, "order": MARKER}
        await QueueApi(admin, "invoices").add(invoice, reference="marked")
        await admin.put(
            "/queues/strict", payload_schema={"type": "number"}, output_schema={"type": "number"}
        )
        strict = QueueApi(admin, "strict")
        await strict.finish(await strict.add(1, start=True), output=invoice)
        await strict.finish(
            await strict.add(1, start=True), "failed", error={"type": "business", "reason": MARKER}
        )
        for path, body in [
            ("/queues/strict/items", {"payload": invoice}),
            ("/queues/strict/items", f'{{"payload": {MARKER}'),
            ("/queues/strict/items", {"payload": invoice, "priority": 7}),
            ("/queues/nowhere/items", {"payload": invoice}),
            ("/processes/book-invoices/jobs", {"arguments": MARKER}),
        ]:
            await admin.refused("POST", path, body)
        await admin.call("GET", "/queues", headers={"Authorization": f"Bearer {MARKER}"})
        await admin.publish("strict", {"payload": invoice}, MARKER.encode())
        worker = await admin.with_key("worker")

        program = "import os, sys; print(dict(os.environ)); sys.exit(3)"
        await admin.put(
            "/processes/env",
            command=[sys.executable, "-c", program],
            env={"PASSWORD": f"{MARKER}-own"},
            arguments={"password": MARKER},
        )
        await admin.put("/time-triggers/t", process="env", cron="@yearly", arguments={"a": MARKER})
        await admin.post("/time-triggers/t/run")
        [job] = await admin.wait_for_list("/jobs", 1, process="env", state="faulted")
        await admin.wait_for("/queues/invoices/stats", successful=12, failed=1)
        [alert, *_] = await admin.wait_for_list("/alerts", 4)
        await admin.post(f"/alerts/{alert['id']}/resolve")
        await until(lambda: {event["type"] for event in events} == {e.__name__ for e in PUBLIC})

    passwords = [servers[name].split(":")[2].partition("@")[0] for name in servers]
    secrets = [
        secret,
        admin.key,
        worker.key,
        dotenv_values(data / "keys")["runner_key"],
        *passwords,
    ]
    environment = (await admin.get(f"/jobs/{job['id']}/log"))["text"]
    assert f"{MARKER}-own" in environment
    assert [each for each in secrets if each in environment] == []

    told = json.dumps([events, await admin.wait_for_list("/audit", 10), await admin.all("/alerts")])
    assert await up.stop() == 0
    told += "".join(json.dumps(line) for line in up.lines())
    assert up.lines("item.finished")
    assert [each for each in (MARKER, *secrets) if each in told] == []

    published = json.loads((ROOT / "schemas/events.schema.json").read_text())
    assert published == event_schemas.schema()
    for event in events:
        jsonschema_rs.validate(published, event)
