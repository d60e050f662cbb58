"""What the tests of both kinds of trigger do again and again."""

from datetime import UTC, datetime, timedelta

from tests.jobs.support import Robot, define_machine, define_process
from tests.support.api import unique
from tests.support.waiting import until

EACH_SECOND = "* * * * * ?"
FAR_OFF = "0 0 0 1 1 ? 2199"
UNFINISHED = ("pending", "running", "stopping", "terminating")


def now():
    return datetime.now(UTC)


def at(text):
    return datetime.fromisoformat(text)


def days_around_now():
    """Today, however close midnight is."""
    return [str(now().date() + timedelta(days=offset)) for offset in (-1, 0, 1)]


async def define_calendar(api, **fields):
    return (await api.put(f"/calendars/{unique('calendar')}", **fields))["name"]


class Trigger:
    """A trigger for the process `book`, unless it is told otherwise."""

    def __init__(self, api, kind, name, fields):
        self.api, self.name, self.path = api, name, f"/{kind}-triggers/{name}"
        self.fields = {"process": "book"} | fields

    @classmethod
    async def timed(cls, api, name="tick", **fields):
        trigger = cls(api, "time", name, {"cron": EACH_SECOND, "strategy": "no_limit"} | fields)
        await trigger.save()
        return trigger

    @classmethod
    async def on_queue(cls, api, name="on-invoice", **fields):
        trigger = cls(api, "queue", name, {"queue": "invoices"} | fields)
        await trigger.save()
        return trigger

    @classmethod
    async def idle(cls, api, kind, **fields):
        """Of either kind. It fires only when it is run."""
        if kind == "time":
            return await cls.timed(api, cron=FAR_OFF, **fields)
        await api.put("/queues/invoices")
        return await cls.on_queue(api, max_jobs=100, items_per_job=1, **fields)

    async def save(self, **changes):
        self.fields |= changes
        return await self.api.put(self.path, **self.fields)

    async def get(self):
        return await self.api.get(self.path)

    async def do(self, action, **body):
        return await self.api.post(f"{self.path}/{action}", **body)

    async def run(self):
        """Fire it, and return the fire with its outcome."""
        fire_id = (await self.do("run"))["id"]

        async def answered():
            return next(
                (f for f in await self.fires() if f["id"] == fire_id and f["outcome"]), None
            )

        return await until(answered)

    async def explain(self):
        return await self.api.get(f"{self.path}/explain")

    async def fires(self, outcome=None, at_least=0):
        """Oldest first."""
        path = f"{self.path}/fires"
        if at_least:
            return (await self.api.wait_for_list(path, at_least, outcome=outcome))[::-1]
        return (await self.api.all(path, outcome=outcome))[::-1]

    async def jobs(self, at_least=0):
        if at_least:
            await self.api.wait_for_list("/jobs", at_least, trigger=self.name)
        return sorted(await self.api.all("/jobs", trigger=self.name), key=lambda job: job["id"])

    async def answered(self):
        """Wait until every fire has its outcome, and return them."""

        async def all_settled():
            fires = await self.fires()
            return all(fire["outcome"] for fire in fires) and [fires]

        return (await until(all_settled))[0]

    async def stored(self):
        """A queue trigger's row, for what the API has no reason to show."""
        trigger_id = (await self.get())["id"]
        async with self.api.deployment.sql("queue-monitor") as db:
            return await db.fetchrow("SELECT * FROM queue_trigger WHERE id = $1", trigger_id)

    async def has_seen(self, added):
        """Wait until a queue trigger has acted on the first `added` items of its queue."""

        async def evaluated():
            row = await self.stored()
            return row["queue_id"] is not None and row["added"] >= added and row["due_at"] > now()

        await until(evaluated)
        await self.answered()


async def add(api, count=1, queue="invoices", **fields):
    await api.post(f"/queues/{queue}/items/batch", items=[fields] * count)


async def alerts(api, code=None, state=None, *, at_least=0, **filters):
    if at_least:
        return await api.wait_for_list("/alerts", at_least, code=code, state=state, **filters)
    return await api.all("/alerts", code=code, state=state, **filters)


async def prepare(api, slots=20):
    """Define the process `book` and the queue `invoices`, and return a host for their jobs."""
    await define_process(api)
    await api.put("/queues/invoices")
    return Robot(api, await define_machine(api, slots))


async def next_job(robot):
    """Start the next job as a runner does."""
    return (await until(lambda: _started(robot)))[0]


async def _started(robot):
    return (await robot.poll(wait=1))["start"]
