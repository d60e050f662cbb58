from tests.jobs.support import define_process, ended, run_runner, start
from tests.k8s.tools import run, tool
from tests.support.api import Api
from tests.support.deployment import Deployment
from tests.support.waiting import until

WORKER = "from workyard.client import Client; Client().queue().work(lambda item: None)"


async def test_a_restored_dump_runs_nothing_on_hold_and_then_carries_on(
    servers, deployment, tmp_path_factory
):
    original = await deployment.serve("all")
    old = await deployment.tenant("default")
    await old.put("/machines/office", slots={"unattended": 4})
    await old.put("/queues/invoices")
    await define_process(old, "report")
    await old.put("/processes/book", command=["python", "-c", WORKER])
    await old.put("/queue-triggers/on-invoices", queue="invoices", process="book")
    await old.put("/time-triggers/often", process="report", cron="* * * * * ?")
    [pending] = await start(old, "report", arguments={"by": "hand"})
    await old.wait_for_list("/time-triggers/often/fires", 1)
    # The event about these items goes to the old broker, and is lost with it.
    await original.stop()
    item_state = await deployment.serve("item-state")
    await old.at(item_state).post("/queues/invoices/items/batch", items=[{}] * 3)

    async def outbox_is_empty():
        async with deployment.sql("item-state") as db:
            return not await db.fetchval("SELECT count(*) FROM outbox")

    await until(outbox_is_empty)
    dump = deployment.folder / "workyard.dump"
    run(tool("pg_dump"), "--format=custom", "--file", dump, deployment.database_url)
    await item_state.kill()

    async with Deployment(*servers, tmp_path_factory.mktemp("restored")) as restored:
        restored.secret = deployment.secret
        options = ("--single-transaction", "--clean", "--if-exists")
        run(tool("pg_restore"), *options, "--dbname", restored.database_url, dump)
        server = await restored.serve("all", hold=True)
        new = Api(restored, old.key, "default")
        await run_runner(new, "office")
        await new.wait_for_list("/machines/office/hosts", 1)
        await new.put("/queues/other")
        await new.post("/queues/other/items")
        # Long enough for two ticks, and for the runner's poll to be answered.
        assert (await new.post("/queues/invoices/claim", wait=2.5))["items"] == []
        assert {job["state"] for job in await new.all("/jobs")} == {"pending"}
        assert await new.all("/jobs", process="book") == []
        for event in ("trigger.fired", "job.started", "item.started"):
            assert restored.lines(event) == []

        await server.stop()
        del server.env["WORKYARD_HOLD"]
        await server.start()
        assert (await ended(new, pending))["state"] == "successful"
        await new.wait_for("/queues/invoices/stats", successful=3)
        await until(lambda: len(restored.lines("trigger.fired", trigger="often")) > 1)
        restored.check_logs()
