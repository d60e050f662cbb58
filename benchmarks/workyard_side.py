"""Workyard's side of the comparison with PgQueuer, through the public client.

Each scenario does what the one of the same name in `pgqueuer_peer.py` does, and fails unless every
item was handled exactly once.
"""

import asyncio
import gc
import multiprocessing
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import batched
from multiprocessing.connection import Connection

import aio_pika
import msgspec

from benchmarks.pgqueuer_peer import payload, time_concurrently
from workyard.client import AsyncClient, AsyncQueue, Client, WorkItem

type Figures = dict[str, float]


@dataclass(frozen=True)
class Run:
    variables: dict[str, str]
    items: int
    batch_size: int = 1000
    keyed: bool = False

    @property
    def access(self) -> tuple[str, str]:
        return self.variables["WORKYARD_URL"], self.variables["WORKYARD_KEY"]

    def row(self, number: int) -> dict[str, object]:
        row = {"payload": msgspec.Raw(payload(number))}
        return row | {"key": f"key-{number}", "reference": f"INV-{number}"} if self.keyed else row


@asynccontextmanager
async def new_queue(run: Run) -> AsyncIterator[AsyncQueue]:
    async with AsyncClient(*run.access) as client:
        queue = client.queue(f"bench-{uuid.uuid4().hex}")
        await queue.define()
        yield queue


def worker_main(access: tuple[str, str], queue_name: str, batch: int, pipe: Connection) -> None:
    gc.freeze()  # as for the peer's workers
    gc.set_threshold(100_000)
    handled: list[int] = []

    def handle(item: WorkItem) -> None:
        handled.append(item.payload["n"])

    queue = Client(*access).queue(queue_name)
    queue.claim(0)
    pipe.send("ready")
    pipe.recv()
    queue.work(handle, batch=batch)
    pipe.send("done")
    pipe.send(handled)


async def drain(run: Run, queue: AsyncQueue) -> float:
    """Empty the queue with two worker processes. Return the seconds it took once they were up."""
    context = multiprocessing.get_context("spawn")
    pipes = [context.Pipe() for _ in range(2)]
    workers = [
        context.Process(target=worker_main, args=(run.access, queue.name, run.batch_size, theirs))
        for _, theirs in pipes
    ]

    async def receive_from_all() -> list:
        return [await asyncio.to_thread(ours.recv) for ours, _ in pipes]

    try:
        for worker, (_, theirs) in zip(workers, pipes, strict=True):
            worker.start()
            theirs.close()
        await receive_from_all()
        started = time.perf_counter()
        for ours, _ in pipes:
            ours.send("go")
        await receive_from_all()
        seconds = time.perf_counter() - started
        await verify(queue, [*numbers for numbers in await receive_from_all()], run.items)
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    return seconds


async def verify(queue: AsyncQueue, handled: list[int], items: int) -> None:
    stats = await queue.stats()
    if sorted(handled) != list(range(items)) or (stats.successful, stats.added) != (items, items):
        raise RuntimeError(f"{items} items, {len(handled)} runs, {stats.successful} successful")


@asynccontextmanager
async def subscriber(run: Run) -> AsyncIterator[asyncio.Event]:
    """Consume every event, as an outside system would. The event is set once all have finished."""
    all_heard, finished = asyncio.Event(), 0

    class Data(msgspec.Struct):
        items: list[msgspec.Raw] = []

    class Event(msgspec.Struct):
        type: str
        data: Data

    async def count(message: aio_pika.abc.AbstractIncomingMessage) -> None:
        nonlocal finished
        event = msgspec.json.decode(message.body, type=Event)
        finished += len(event.data.items) * (event.type == "ItemFinished")
        if finished >= run.items:
            all_heard.set()

    async with await aio_pika.connect(run.variables["WORKYARD_AMQP_URL"]) as connection:
        events = await (await connection.channel()).declare_queue(exclusive=True)
        await events.bind("workyard.events.default", "#")
        await events.consume(count, no_ack=True)
        yield all_heard
        await asyncio.wait_for(all_heard.wait(), 60)


async def bulk(run: Run) -> Figures:
    batches = batched(range(run.items), 1000, strict=False)
    async with new_queue(run) as queue, subscriber(run):

        async def add() -> None:
            for batch in batches:
                await queue.add_many(map(run.row, batch))

        add_s = await time_concurrently(2, add)
        drain_s = await drain(run, queue)
    return {
        "add_per_s": round(run.items / add_s),
        "drain_per_s": round(run.items / drain_s),
        "life_cycle_per_s": round(run.items / (add_s + drain_s)),
    }
