"""The poll loop: takes orders, holds jobs, and leaves when it is told to."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog

from workyard.contracts.errors import WorkyardError
from workyard.contracts.runners import Assignment, HeldJob
from workyard.runner.allocator import Allocator
from workyard.runner.execution import Controls, Execute, Keeper, Outcome, Ticket
from workyard.runner.job import Job
from workyard.runner.job_log import JobLog

log = structlog.get_logger()

_POLL_SECONDS = 20
_SHORTEST_IDLE_POLL_SECONDS = 0.1
_FAREWELL_SECONDS = 3
_HANDOVER_SECONDS = 20
_REMEMBERED_JOBS = 10_000
_KILLED_WITH_RUNNER = "It was killed because its runner was shut down."


class Runner:
    def __init__(
        self,
        allocator: Allocator,
        execute: Execute,
        *,
        draining: asyncio.Event,
        killing: asyncio.Event,
        keeper: Keeper | None = None,
    ) -> None:
        self._allocator = allocator
        self._execute = execute
        self._draining = draining
        self._killing = killing
        self._keeper = keeper
        self._found: list[int] = []
        self._tasks = asyncio.TaskGroup()
        self._held: dict[int, Job] = {}
        self._released: deque[int] = deque(maxlen=_REMEMBERED_JOBS)
        self._idle = asyncio.Event()

    async def run(self, stopping: asyncio.Event | None = None) -> None:
        """However this ends, the task group has ended every job first, unless a keeper has it."""
        try:
            async with self._tasks:
                if stopping:
                    self._tasks.create_task(self._stop_jobs_when(stopping), name="stopping")
                await _until(self._killing, self._serve)
                if self._killing.is_set():
                    await self._kill_jobs()
                self._tasks.cancel()
        except* WorkyardError as refusals:
            raise _first(refusals) from None

    async def _serve(self) -> None:
        if self._keeper:
            await self._serve_and_hand_over(self._keeper)
        else:
            await _until(self._draining, self._keep_polling)
            log.info("runner.draining", jobs=len(self._held))
            await self._drain()

    async def _serve_and_hand_over(self, keeper: Keeper) -> None:
        if (found := await _until(self._draining, keeper.left_behind)) is None:
            return  # A poll that did not list them would fault them.
        for ticket, follow in found:
            self._held[ticket.id] = Job(ticket, self._allocator, follow, is_new=False)
            self._found.append(ticket.id)
        await _until(self._draining, self._keep_polling)
        await self._poll_once_more()
        with suppress(TimeoutError):
            await asyncio.wait_for(keeper.finish_starts(), _HANDOVER_SECONDS)
        log.info("runner.leaving", jobs=len(self._held))

    async def _stop_jobs_when(self, stopping: asyncio.Event) -> None:
        await stopping.wait()
        for job in self._held.values():
            job.stop()

    async def _kill_jobs(self) -> None:
        log.info("runner.killing", jobs=len(self._held))
        for job in self._held.values():
            job.kill(_KILLED_WITH_RUNNER)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._drain(), _FAREWELL_SECONDS)

    async def _drain(self) -> None:
        while True:
            if self._held:
                await _until(self._idle, self._keep_polling)
            await self._poll_once_more()
            if not self._held:
                return

    async def _poll_once_more(self) -> None:
        """A poll that was cut short may have been given a job. This one is offered it again."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._poll(wait=0), _FAREWELL_SECONDS)
        await asyncio.sleep(0)  # Its task begins.

    async def _keep_polling(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            earliest_repeat = clock() + _SHORTEST_IDLE_POLL_SECONDS
            if not await self._poll(wait=_POLL_SECONDS):
                # A server that is shutting down answers at once, and must not be spun on.
                await asyncio.sleep(earliest_repeat - clock())

    async def _poll(self, *, wait: float) -> bool:
        """Poll once and obey. Return whether a job came."""
        leaving = self._draining.is_set() or self._killing.is_set()
        orders = await self._allocator.poll(self._list_held, draining=leaving, wait=wait)
        new = [assignment for assignment in orders.start if assignment.id not in self._held]
        for assignment in new:
            self._take(assignment)
        # Only after a poll has listed them does the server take our word on jobs that we found.
        while self._found:
            self._begin(self._found.pop())
        for job_id in self._held.keys() & orders.stop:
            self._held[job_id].stop()
        for job_id in self._held.keys() & orders.kill:
            self._held[job_id].kill()
        return bool(new)

    def _list_held(self) -> list[HeldJob]:
        return [job.as_held() for job in self._held.values()]

    def _take(self, assignment: Assignment) -> None:
        execute = _refuse_second_start if assignment.id in self._released else self._execute
        job = Job(Ticket.of(assignment), self._allocator, partial(execute, assignment))
        self._held[assignment.id] = job
        self._idle.clear()
        if self._killing.is_set():
            job.kill(_KILLED_WITH_RUNNER)
        self._begin(assignment.id)

    def _begin(self, job_id: int) -> None:
        self._tasks.create_task(self._hold(job_id), name=f"job-{job_id}")

    async def _hold(self, job_id: int) -> None:
        await self._held[job_id].run()
        if self._keeper:
            await self._keeper.remove(job_id)
        del self._held[job_id]
        self._released.append(job_id)
        if not self._held:
            self._idle.set()


async def _refuse_second_start(assignment: Assignment, _: Controls, __: JobLog) -> Outcome:
    return Outcome(
        "faulted", f"This runner already ran job {assignment.id}, and never repeats one."
    )


async def _until[T](event: asyncio.Event, work: Callable[[], Awaitable[T]]) -> T | None:
    """Do `work`, but cut it short when `event` is set."""
    if event.is_set():
        return None
    result = None
    async with asyncio.TaskGroup() as race:
        race.create_task(event.wait(), name=f"interrupt{work.__name__}").add_done_callback(
            lambda _: race.cancel()
        )
        result = await work()
        race.cancel()
    return result


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
