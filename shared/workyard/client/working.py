"""Running a handler on a queue's items, and turning what it does into results."""

import asyncio
import inspect
import logging
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypedDict, Unpack

from msgspec import Raw

from workyard.client import background, current_job
from workyard.client.handlers import (
    BusinessError,
    Postpone,
    TooManyFailuresError,
    WorkItem,
    with_instants,
)
from workyard.client.link import Link
from workyard.client.pump import Demand, Pump
from workyard.contracts import limits
from workyard.contracts.documents import NULL, check_document, decode, encode
from workyard.contracts.items import (
    REPORTED_SUCCESS,
    Failure,
    FollowUp,
    Item,
    ReferencePrefix,
    Report,
)
from workyard.contracts.values import MINUTE, seconds, storable

log = logging.getLogger("workyard")

type Handler = Callable[[WorkItem], Any]


class WorkOptions(TypedDict, total=False):
    concurrency: int
    batch: int | None
    forever: bool
    lease: float | str
    max_consecutive_failures: int | None
    reference: str | None
    reference_prefix: str | None


class WorkSummary(NamedTuple):
    successful: int
    failed: int
    postponed: int
    refused: int
    """How many of those results were not recorded, say because the item had been deleted."""


class Shift:
    """One call of `work`."""

    def __init__(
        self,
        link: Link,
        queue: str,
        *,
        concurrency: int = 1,
        batch: int | None = None,
        forever: bool = False,
        lease: float | str = 5 * MINUTE,
        max_consecutive_failures: int | None = 10,
        reference: str | None = None,
        reference_prefix: str | None = None,
    ) -> None:
        if concurrency < 1 or not 1 <= (1 if batch is None else batch) <= limits.PAGE_ITEMS:
            raise ValueError("concurrency is at least 1, and batch lies between 1 and 1,000.")
        wanted = ReferencePrefix(reference_prefix) if reference_prefix else reference
        self._concurrency = concurrency
        self._pump = Pump(link, Demand(queue, concurrency, batch, forever, seconds(lease), wanted))
        self._most_failures = max_consecutive_failures
        self._failures = 0
        self._last_straw: BaseException | None = None
        self._counts: list[Counter[str]] = []

    def run_in_threads(self, handler: Handler, resolve: Callable[[Awaitable[Any]], Any]) -> None:
        def serve() -> None:
            self._counts.append(counts := Counter[str]())
            while (taken := self._pump.take()) is not None:
                if isinstance(taken, Future):
                    taken.result()
                    continue
                item = WorkItem(taken, self._pump.send_progress)
                try:
                    output = handler(item)
                    if hasattr(output, "__await__"):
                        output = resolve(output)
                except Exception as error:
                    self._report(self._failure(taken, error), counts)
                else:
                    self._report(self._success(item, output), counts)

        # Many automation libraries work only on the thread that set them up.
        if self._concurrency == 1:
            return serve()
        with ThreadPoolExecutor(self._concurrency, "workyard-handler") as pool:
            try:
                threads = [pool.submit(serve) for _ in range(self._concurrency)]
                for thread in threads:
                    thread.add_done_callback(lambda _: self._pump.stop())
                for thread in threads:
                    thread.result()
            finally:
                self._pump.stop()
        return None

    async def run_in_tasks(self, handler: Handler) -> None:
        async def serve() -> None:
            self._counts.append(counts := Counter[str]())
            while (taken := self._pump.take()) is not None:
                if isinstance(taken, Future):
                    await asyncio.wrap_future(taken)
                    continue
                item = WorkItem(taken, self._pump.send_progress)
                try:
                    output = await handler(item)
                except (Exception, asyncio.CancelledError) as error:
                    # Awaiting something that was cancelled is the handler's failure, not our end.
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise
                    self._report(self._failure(taken, error), counts)
                else:
                    self._report(self._success(item, output), counts)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._concurrency):
                tasks.create_task(serve())

    def _report(self, report: Report, counts: Counter[str]) -> None:
        counts[report.status] += 1
        self._pump.report(report)

    def _success(self, item: WorkItem, output: Any) -> Report:
        raw, document, follow_ups = item.raw, NULL, []
        try:
            if output is not None:
                check_document(encoded := Raw(encode(output)), "output")
                document = encoded
            if item.follow_ups:
                follow_ups = _checked(item.follow_ups)
        except Exception as error:
            # The work was done, so it must not be retried; but the next result may be as bad.
            self._count_failure(error)
            reason = f"The handler finished, but its result cannot be stored. {_text(error)}"
            failure = Failure("business", storable(reason), REPORTED_SUCCESS)
            return Report(raw.id, "failed", raw.claim, document, failure)
        self._failures = 0
        return Report(raw.id, "successful", raw.claim, document, None, follow_ups)

    def _failure(self, item: Item[Raw], error: BaseException) -> Report:
        if isinstance(error, Postpone):
            until, deadline = error.until, error.deadline
            return Report(item.id, "postponed", item.claim, defer_until=until, deadline=deadline)
        if isinstance(error, BusinessError):
            self._failures = 0
            details = None if error.details is None else storable(str(error.details))
            failure = Failure("business", storable(_text(error)), details)
        else:
            self._count_failure(error)
            log.warning("Item %s failed with %s.", item.id, type(error).__name__)
            trace = "".join(traceback.format_exception(error))[-limits.NOTE_CHARACTERS :]
            reason = f"{type(error).__name__}: {_text(error)}".removesuffix(": ")
            failure = Failure("application", storable(reason), storable(trace))
        return Report(item.id, "failed", item.claim, error=failure)

    def _count_failure(self, error: BaseException) -> None:
        self._failures += 1
        if self._most_failures and self._failures >= self._most_failures:
            self._last_straw = error
            self._pump.stop()

    def begin(self) -> Future[None]:
        return background.start(self._pump.run())

    def stop(self, *, handlers_ended: bool) -> None:
        self._pump.stop(handlers_ended=handlers_ended)

    def summary(self) -> WorkSummary:
        if self._last_straw:
            raise TooManyFailuresError(
                f"{self._most_failures} items in a row failed, so the rest are left in the queue. "
                f"The last error was {type(self._last_straw).__name__}."
            ) from self._last_straw
        total = sum(self._counts, Counter[str]())
        counts = total["successful"], total["failed"], total["postponed"]
        return WorkSummary(*counts, self._pump.refused)


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _checked(follow_ups: list[dict[str, Any]]) -> list[FollowUp]:
    text = encode([with_instants(each) for each in follow_ups])
    if len(text) > limits.MESSAGE_BYTES - 2 * limits.MIB or len(follow_ups) > limits.BATCH_ITEMS:
        raise ValueError("Its follow-ups do not fit in one request: 16 MiB and 20,000 items.")
    return decode(text, list[FollowUp])


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def work(link: Link, queue: str, handler: Handler, **options: Unpack[WorkOptions]) -> WorkSummary:
    shift = Shift(link, queue, **options)
    with current_job.stopping_gently():
        pumping = shift.begin()
        try:
            if inspect.iscoroutinefunction(handler):
                asyncio.run(shift.run_in_tasks(handler))
            else:
                shift.run_in_threads(handler, lambda output: asyncio.run(_awaited(output)))
        finally:
            shift.stop(handlers_ended=True)
            pumping.result()
    return shift.summary()


async def work_async(
    link: Link, queue: str, handler: Handler, **options: Unpack[WorkOptions]
) -> WorkSummary:
    shift, loop = Shift(link, queue, **options), asyncio.get_running_loop()

    def on_this_loop(output: Awaitable[Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(_awaited(output), loop).result()

    with current_job.stopping_gently():
        pumping = shift.begin()
        try:
            if inspect.iscoroutinefunction(handler):
                await shift.run_in_tasks(handler)
            else:
                threads = loop.run_in_executor(None, shift.run_in_threads, handler, on_this_loop)
                try:
                    await asyncio.shield(threads)
                except asyncio.CancelledError:
                    # A thread cannot be cancelled, so its item is finished and reported.
                    shift.stop(handlers_ended=False)
                    await threads
                    raise
        finally:
            shift.stop(handlers_ended=True)
            try:
                await asyncio.wrap_future(pumping)
            finally:
                await asyncio.wrap_future(background.start(link.transport.close()))
    return shift.summary()
