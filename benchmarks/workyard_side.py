"""Workyard's side of the comparison with PgQueuer, through the public client.

Each scenario does what the one of the same name in `pgqueuer_peer.py` does, and fails unless every
item was handled exactly once.
"""

import asyncio
import gc
import multiprocessing
import statistics
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import batched
from multiprocessing.connection import Connection

import aio_pika
import msgspec

from benchmarks.pgqueuer_peer import (
    LATENCY_PAUSE_S,
    LATENCY_WARM_UP,
    connect,
    payload,
    time_concurrently,
)
from workyard.client import AsyncClient, AsyncQueue, Client, WorkItem

_ITEM_TABLES = ("item", "waiting", "running", "outcome", "request")

type Figures = dict[str, float]


@dataclass(frozen=True)
class Run:
    variables: dict[str, str]
    items: int
    batch_size: int = 1000
    keyed: bool = False
    per_message: int = 0
    """Add over RabbitMQ, with this many items in a message."""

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
        # As the peers drop their database. The next run starts on empty tables.
        await client.request("DELETE", f"/queues/{queue.name}", force=True)
    async with connect(run.variables["WORKYARD_DATABASE_URL"]) as db:
        await db.execute(f"TRUNCATE {', '.join(f'item_state.{name}' for name in _ITEM_TABLES)}")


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


async def add_over_http(run: Run, queue: AsyncQueue) -> None:
    """Four batches of a thousand are in flight. The peer has two, and is no faster with four."""
    rows = map(run.row, range(run.items))
    await time_concurrently(4, lambda: queue.add_many(rows, batch_size=1000))


async def add_over_rabbitmq(run: Run, queue: AsyncQueue) -> None:
    """Persistent, confirmed messages without ids. It returns when all items are stored."""
    batches = batched(range(run.items), run.per_message, strict=False)
    async with await aio_pika.connect(run.variables["WORKYARD_AMQP_URL"]) as connection:
        exchange = await (await connection.channel()).get_exchange("workyard.items.default")

        async def publish() -> None:
            for batch in batches:
                rows = [run.row(number) for number in batch]
                body = msgspec.json.encode(rows if run.per_message > 1 else rows[0])
                await exchange.publish(aio_pika.Message(body, delivery_mode=2), queue.name)

        await time_concurrently(2 if run.per_message > 1 else 64, publish)
    while (await queue.stats()).added < run.items:
        await asyncio.sleep(0.02)


async def bulk(run: Run) -> Figures:
    add = add_over_rabbitmq if run.per_message else add_over_http
    async with new_queue(run) as queue, subscriber(run):
        add_s = await time_concurrently(1, lambda: add(run, queue))
        drain_s = await drain(run, queue)
    return {
        "add_per_s": round(run.items / add_s),
        "drain_per_s": round(run.items / drain_s),
        "life_cycle_per_s": round(run.items / (add_s + drain_s)),
    }


async def single(run: Run) -> Figures:
    numbers = iter(range(run.items))
    async with new_queue(run) as queue, subscriber(run):

        async def add() -> None:
            for number in numbers:
                await queue.add(msgspec.Raw(payload(number)))

        add_s = await time_concurrently(64, add)
        await drain(run, queue)  # Only to check that every item arrived.
    return {"add_per_s": round(run.items / add_s)}


async def latency(run: Run) -> Figures:
    total, handled, delays_ms = LATENCY_WARM_UP + run.items, [], []
    starts: asyncio.Queue[float] = asyncio.Queue()

    async def handle(item: WorkItem) -> None:
        starts.put_nowait(time.perf_counter())
        handled.append(item.payload["n"])

    async with new_queue(run) as queue, subscriber(run):
        worker = asyncio.create_task(queue.work(handle, forever=True))
        for number in range(total):
            await asyncio.sleep(LATENCY_PAUSE_S)
            before = time.perf_counter()
            await queue.add(msgspec.Raw(payload(number)))
            delays_ms.append((await starts.get() - before) * 1000)
        worker.cancel()
        await asyncio.wait([worker])
        await verify(queue, handled, total)
    percentiles = statistics.quantiles(delays_ms[LATENCY_WARM_UP:], n=100, method="inclusive")
    return {"p50_ms": round(percentiles[49], 2), "p99_ms": round(percentiles[98], 2)}
