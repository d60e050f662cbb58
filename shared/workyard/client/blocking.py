"""The client for code that is not async: each method runs its async twin in the background."""

import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from functools import wraps
from typing import Any, Concatenate, Self, Unpack

from workyard.client import background, working
from workyard.client.asynchronous import AsyncClient
from workyard.client.current_job import CurrentJob
from workyard.client.queues import AsyncQueue
from workyard.client.uploads import Row, Upload
from workyard.client.working import Handler, WorkOptions, WorkSummary
from workyard.contracts import limits
from workyard.contracts.items import BatchReply, OnError


class _Blocking[Twin]:
    _twin: Twin


def _waits[Twin, **P, R](
    method: Callable[Concatenate[Twin, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[_Blocking[Twin], P], R]:
    def call(self: _Blocking[Twin], /, *arguments: P.args, **named: P.kwargs) -> R:
        return background.run(method(self._twin, *arguments, **named))

    wraps(method)(call)
    return call


def _iterates[Twin, **P, R](
    method: Callable[Concatenate[Twin, P], AsyncIterator[R]], at_once: int = limits.PAGE_ITEMS
) -> Callable[Concatenate[_Blocking[Twin], P], Iterator[R]]:
    async def some(source: AsyncIterator[R]) -> list[R]:
        found = []
        async for value in source:
            found.append(value)
            if len(found) == at_once:
                break
        return found

    def call(self: _Blocking[Twin], /, *arguments: P.args, **named: P.kwargs) -> Iterator[R]:
        source = method(self._twin, *arguments, **named)
        while found := background.run(some(source)):
            yield from found

    wraps(method)(call)
    return call


class Queue(_Blocking[AsyncQueue]):
    def __init__(self, client: Client, twin: AsyncQueue) -> None:
        self._client = client  # Its connections close when it is collected.
        self._twin = twin
        self.name = twin.name

    define = _waits(AsyncQueue.define)
    pause = _waits(AsyncQueue.pause)
    resume = _waits(AsyncQueue.resume)
    stats = _waits(AsyncQueue.stats)
    add = _waits(AsyncQueue.add)
    items = _iterates(AsyncQueue.items)
    bulk = _waits(AsyncQueue.bulk)
    claim = _waits(AsyncQueue.claim)
    succeed = _waits(AsyncQueue.succeed)
    fail = _waits(AsyncQueue.fail)
    postpone = _waits(AsyncQueue.postpone)
    progress = _waits(AsyncQueue.progress)
    renew = _waits(AsyncQueue.renew)

    # These two run the caller's code, which has to stay on the caller's thread.

    def add_many(
        self,
        items: Iterable[Row],
        *,
        on_error: OnError = "reject_all",
        batch_size: int = limits.BATCH_ITEMS,
    ) -> BatchReply:
        """Add rows such as `{"payload": ..., "reference": ...}`. `reject_all` covers one batch."""
        upload = Upload(self._twin.link, self.name, on_error, batch_size)
        try:
            for row in items:
                if (batch := upload.gather(row)) and not background.run(upload.send(batch)):
                    break
            return background.run(upload.finish())
        finally:
            background.run(upload.settle())

    def work(self, handler: Handler, **options: Unpack[WorkOptions]) -> WorkSummary:
        """Run `handler` on each item, until the queue is empty or the job is told to stop."""
        return working.work(self._twin.link, self.name, handler, **options)


class Client(_Blocking[AsyncClient]):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        folder: str | None = None,
        patience: float = 60,
    ) -> None:
        """The arguments are those of `AsyncClient`."""
        self._twin = twin = AsyncClient(url, key, folder=folder, patience=patience)
        self.link = twin.link
        weakref.finalize(self, lambda: background.finish(twin.close()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def job(self) -> CurrentJob:
        """The job that this program is running as."""
        return self._twin.job

    def queue(self, name: str | None = None) -> Queue:
        """Without a name: the queue whose trigger started this job."""
        return Queue(self, self._twin.queue(name))

    close = _waits(AsyncClient.close)
    request = _waits(AsyncClient.request)
    entries = _iterates(AsyncClient.entries)
    get_item = _waits(AsyncClient.get_item)
    change_item = _waits(AsyncClient.change_item)
    delete_item = _waits(AsyncClient.delete_item)
    history = _waits(AsyncClient.history)
    comment = _waits(AsyncClient.comment)
    reviews = _iterates(AsyncClient.reviews)
    assign = _waits(AsyncClient.assign)
    review = _waits(AsyncClient.review)
    start_jobs = _waits(AsyncClient.start_jobs)
    start_job = _waits(AsyncClient.start_job)
    get_job = _waits(AsyncClient.get_job)
    wait_for_job = _waits(AsyncClient.wait_for_job)
    stop_job = _waits(AsyncClient.stop_job)
    job_log = _iterates(AsyncClient.job_log, at_once=1)
