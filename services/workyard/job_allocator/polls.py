"""A runner's long poll for orders."""

import asyncio
from typing import Annotated, Self

from asyncpg import Record

from workyard.contracts.documents import decode_fields
from workyard.contracts.models import Name
from workyard.contracts.runners import Assignment, Orders, Poll
from workyard.job_allocator import allocation, connections
from workyard.job_allocator.coordination import host_topic, work_topic
from workyard.job_allocator.losses import POLLS_PER_LOST_AFTER
from workyard.job_allocator.matching import Room
from workyard.kit import long_polls
from workyard.kit.access import Call, allow
from workyard.kit.keys import Caller
from workyard.kit.routing import api_router

routes = api_router("Runners")
Runner = Annotated[Call, allow("admin", "runner", in_folder=False)]


class _Lookout:
    """Wakes a poll for new jobs. Polls with equal rooms stand in line, so one job wakes few."""

    def __init__(self, call: Call, topic: str) -> None:
        self._wakeups = call.service.wakeups
        self._work = work_topic(call.tenant.id)
        self._topic = topic
        self._room: Room | None = None
        self._watching: asyncio.Task[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.watch_for(None)

    def watch_for(self, room: Room | None) -> None:
        if room != self._room:
            if self._watching:
                self._watching.cancel()
            self._room = room
            self._watching = room and asyncio.create_task(self._watch(room), name="lookout")

    async def _watch(self, room: Room) -> None:
        with self._wakeups.watch(self._work, line=room) as bell:
            while True:
                self._wakeups.ring_here(self._topic)  # At first too: a job may just have come.
                await bell.wait()


@routes.post("/machines/{machine}/poll")
async def poll_for_orders(call: Runner, machine: Name, poll: Poll) -> Orders:
    """Answers as soon as there is a job to start, stop or kill."""
    host = await connections.check_in(call, machine, poll)
    topic = host_topic(call.tenant.id, host["name_key"])
    wait = min(poll.wait, host["lost_after"].total_seconds() / POLLS_PER_LOST_AFTER)
    turn = allocation.Turn()
    async with long_polls.attempts(call, topic, wait) as attempts:
        with _Lookout(call, topic) as lookout:
            async for _ in attempts:
                turn = await allocation.look(call, host["id"], poll)
                if turn.is_news:
                    break
                lookout.watch_for(turn.room)
    return Orders(start=await _assignments(call, turn.start), stop=turn.stop, kill=turn.kill)


async def _assignments(call: Call, ids: list[int]) -> list[Assignment]:
    if not ids:
        return []
    rows = await call.service.db.fetch(
        """
        SELECT job.*, arguments, queue, scheduled_at
        FROM job, LATERAL (SELECT * FROM launch WHERE id = launch_id LIMIT 1) AS launch
        WHERE job.id = ANY ($1) AND program IS NOT NULL ORDER BY priority DESC, job.id
        """,
        ids,
    )
    return [await _assignment(call, row) for row in rows]


async def _assignment(call: Call, job: Record) -> Assignment:
    worker = Caller(
        role="worker",
        user=f"job {job['id']}",
        tenant_id=job["tenant_id"],
        folder_ids=frozenset({job["folder_id"]}),
        job_id=job["id"],
        job_started=job["started_at"].timestamp(),
    )
    fields = decode_fields(job["program"]) | {
        "folder": await call.folder_name(job["folder_id"]),
        "key": call.service.signer.sign(worker),
    }
    stored = {name: job[name] for name in Assignment.model_fields.keys() - fields.keys()}
    return Assignment.model_validate(fields | stored)
