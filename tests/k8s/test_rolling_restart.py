import asyncio
from collections import Counter

import pytest

from tests.jobs.support import run_runner
from tests.k8s.manifests import ROOT
from tests.k8s.replicas import Replicas
from tests.support.deployment import SERVICES, clean_environment
from tests.support.waiting import until
from workyard.client import AsyncClient


@pytest.mark.timeout(600)
async def test_the_example_runs_through_a_rolling_restart_of_the_manifests(deployment):
    async with Replicas(deployment) as replicas:
        await replicas.prepare()
        await replicas.migrate()
        migrations = deployment.lines("schema.migrated")
        await asyncio.gather(*(replicas.add(name) for name in SERVICES * 2))
        assert deployment.lines("schema.migrated") == migrations

        admin = await deployment.tenant("default")
        await admin.put("/machines/office", slots={"unattended": 4})
        runner = await run_runner(admin, "office")
        env = clean_environment(url=deployment.url, key=admin.key)
        example = deployment.run(
            ["apply", "-f", ROOT.joinpath("examples/workyard.yaml").as_posix()], env
        )
        assert await asyncio.to_thread((await example.start()).child.wait) == 0

        async def roll_everything():
            await asyncio.gather(*map(replicas.roll, SERVICES))

        sent = []
        async with AsyncClient(deployment.url, admin.key) as client, asyncio.TaskGroup() as tasks:
            rolling = tasks.create_task(roll_everything())
            while not rolling.done():
                number = f"NEW-{len(sent)}"
                invoice = {"number": number, "order": "PO-1"}
                await client.queue("invoices").add(invoice, reference=number)
                await admin.publish(
                    "invoices",
                    {"payload": invoice, "reference": f"{number}-amqp"},
                    message_id=number,
                )
                sent += [number, f"{number}-amqp"]
                await asyncio.wait([rolling], timeout=0.5)

        async def is_done():
            stats = await admin.get("/queues/invoices/stats")
            return stats["successful"] + stats["failed"] >= len(sent) + 12

        await until(is_done, 180)
        await admin.post("/time-triggers/check-the-inbox/disable")
        items, jobs = await admin.all("/queues/invoices/items"), await admin.all("/jobs")
        assert await runner.stop() == 0

    print(f"{len(sent)} items were sent, and {len(jobs)} jobs made.")
    ours = [item for item in items if item["reference"].startswith("NEW-")]
    assert Counter((i["reference"], i["status"]) for i in ours) == Counter(
        (r, "successful") for r in sent
    )
    assert Counter(i["status"] for i in items if i not in ours) == {
        "successful": 11,
        "failed": 1,
        "retried": 1,
    }
    assert [job for job in jobs if job["state"] in ("faulted", "stopped")] == []
