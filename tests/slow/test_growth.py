"""Under steady load, no table may grow for ever."""

from tests.access.conftest import receiver_url  # noqa: F401
from tests.items.queue_api import APPLICATION, QueueApi
from tests.support.api import Api, unique
from tests.support.waiting import until

KEPT_BY_CHOICE = {"audit"}
ONE_ROW_PER_DEFINITION = {
    *("migration", "directory_copy", "version", "tenant", "folder", "user", "key", "webhook"),
    *("queue", "counter", "process", "machine", "account", "calendar", "furnished_tenant"),
    *("time_trigger", "queue_trigger"),
}
SELDOM_FILLED = {
    *("definition", "any_trigger"),  # templates
    *("outbox", "waiting", "ready", "deferred", "running", "pending"),  # work under way
    *("dropped_queue", "deadline_episode", "faulted_job"),
    "taken_reference",  # part of the items of a queue with unique references
    "dead_letter",  # items too: only a person may discard one
}


async def tables(db):
    rows = await db.fetch(
        "SELECT schemaname, tablename FROM pg_tables "
        "WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
    )
    return [tuple(row) for row in rows if row["tablename"] not in KEPT_BY_CHOICE]


async def sizes(db):
    counts = {t: await db.fetchval('SELECT count(*) FROM "%s"."%s"' % t) for t in await tables(db)}
    return {table: count for table, count in counts.items() if count}


async def let_months_pass(db):
    """Some periods are promises, such as a key's 30 days, and no setting shortens them."""
    for schema, table, column in await db.fetch(
        "SELECT table_schema, table_name, column_name FROM information_schema.columns "
        "WHERE column_name IN ('created_at', 'time', 'retired_at', 'minute', 'ended_at') "
        "AND (table_schema, table_name) IN (SELECT schemaname, tablename FROM pg_tables) "
        "AND data_type LIKE 'timestamp%' AND table_name <> ALL ($1)",
        ONE_ROW_PER_DEFINITION - {"counter"} | KEPT_BY_CHOICE | SELDOM_FILLED,
    ):
        # A counter first becomes a count of its minute, which then has to go too.
        age = "5 minutes" if table == "counter" else "40 days"
        await db.execute(
            f"""UPDATE "{schema}"."{table}" SET "{column}" = clock_timestamp() - interval '{age}'
                WHERE "{column}" > now() - interval '{age}' / 2"""
        )


async def one_round(admin):
    """A fire of each kind, a job that works on items, a failure, an alert and a lost host."""
    identity = {"host": unique("host"), "connection": unique("connection")}
    queue = QueueApi(admin, "q")
    await admin.post("/time-triggers/t/run")
    added = await queue.add(key=unique("key"), request_id=unique("request"))
    await admin.post(f"/items/{added['id']}/comments", text="A comment.")
    held = []
    while len(held) < 2:
        listed = [{"id": job["id"], "state": "running"} for job in held]
        held += (await admin.post("/machines/m/poll", wait=5, jobs=listed, **identity))["start"]
    as_job = queue.by(Api(admin.deployment, held[0]["key"], admin.tenant))
    for _ in range(2):
        [item] = await as_job.claim(request_id=unique("request"))
        await as_job.api.post(f"/items/{item['id']}/progress", progress="Half way.")
        await as_job.finish(item, **APPLICATION)
    for job, state in zip(held, ("faulted", "successful"), strict=True):
        sender = {"connection": identity["connection"]}
        await admin.post(f"/jobs/{job['id']}/log", offset=0, text="A line.", **sender)
        await admin.post(f"/jobs/{job['id']}/finish", state=state, **sender)
    await admin.wait_for_list("/alerts", 1, code="items_failed", state="open")


async def test_every_table_returns_to_its_size_once_retention_has_passed(deployment, receiver_url):  # noqa: F811
    await deployment.serve("all")
    admin = await deployment.tenant("default")
    await admin.put("/webhooks/w", url=receiver_url)
    await admin.put("/machines/m", slots={"unattended": 2}, lost_after=2)
    await admin.put("/processes/p", command=["true"])
    await admin.put("/queues/q", retention=1)
    await admin.put("/time-triggers/t", process="p", cron="@yearly", strategy="no_limit")
    await admin.put("/queue-triggers/t", process="p", queue="q")
    await admin.patch("/settings", history_retention=3)
    filled, after_each_round = set(), []

    async with deployment.sql() as db:

        async def only_definitions_are_left():
            filled.update(await sizes(db))
            for alert in await admin.all("/alerts", state="open"):
                await admin.call("POST", f"/alerts/{alert['id']}/resolve")
            await let_months_pass(db)
            left = await sizes(db)
            filled.update(left)
            still_growing[:] = [table for table in left if table[1] not in ONE_ROW_PER_DEFINITION]
            is_folded = left.get(("item_state", "counter")) == 1
            return not still_growing and is_folded and left

        for _ in range(2):
            await one_round(admin)
            still_growing = []
            try:
                after_each_round.append(await until(only_definitions_are_left, 50))
            except AssertionError:
                raise AssertionError(f"Never emptied: {still_growing}") from None
        everything = {name for _, name in await tables(db)}

    assert after_each_round[0] == after_each_round[1]
    untested = everything - {name for _, name in filled} - SELDOM_FILLED - ONE_ROW_PER_DEFINITION
    assert untested == set()
