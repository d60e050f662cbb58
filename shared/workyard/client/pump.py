"""A worker's I/O: it keeps handlers supplied, reports their results and renews their claims.

It runs on the background thread. Handlers, on any thread, use only the methods without `async`
or an underscore.
"""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from typing import Any

from msgspec import Raw

from workyard.client import background, current_job
from workyard.client.link import Link, new_request_id
from workyard.client.transport import FOREVER
from workyard.contracts import limits
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode, encode
from workyard.contracts.errors import ConflictError, NotFoundError, UnavailableError, WorkyardError
from workyard.contracts.items import (
    Claim,
    ClaimReply,
    Item,
    Progress,
    ReferencePrefix,
    Renewal,
    RenewalReply,
    Report,
)
from workyard.contracts.values import storable

log = logging.getLogger("workyard")

_TICK = 0.2
_LONG_POLL = 20
_BETWEEN_EMPTY_CLAIMS = 1
_QUICK_BATCH = 1  # A worker that is slower than this per batch claims none ahead.
_CALLS_AT_ONCE = 4
_FAREWELL = 3
_FINAL_REFUSALS = (401, 403, 404)
_SHORTEST_REPLY_LIMIT = 2


@dataclass(frozen=True)
class Demand:
    queue: str
    handlers: int
    batch: int | None
    forever: bool
    lease: float
    reference: str | ReferencePrefix | None


class Pump:
    def __init__(self, link: Link, demand: Demand) -> None:
        self._link, self._demand = link, demand
        self._loop = background.loop()
        self._todo: deque[Item[Raw]] = deque()
        self._done: deque[Report] = deque()
        self._held: dict[str | None, float] = {}  # each claim, and until when it surely holds
        self._progress: dict[int, Progress] = {}
        self._idle: list[Future[None]] = []
        self._calls: dict[asyncio.Task[None], Claim[Report] | str] = {}
        self._changed = asyncio.Event()
        self._stop_heard: asyncio.Future[Any] = self._loop.create_future()
        self._lease = demand.lease
        self._changes = 0  # counts the calls after which an empty queue may be empty no more
        self._empty_at: float | None = None
        self._supplied_at = self._reported_at = -math.inf
        self._stopping = self._handlers_ended = False
        self.refused = 0

    def take(self) -> Item[Raw] | Future[None] | None:
        """The next item, or something to wait for before asking again, or None to stop."""
        while not (self._stopping or current_job.terminated.is_set()):
            try:
                item = self._todo.popleft()
            except IndexError:
                break
            if time.monotonic() < (until := self._held.get(item.claim, 0)):
                return item
            if until:  # It may be another worker's by now. A renewal will tell.
                self._todo.appendleft(item)
                break
        if self._stopping:
            return None
        idle: Future[None] = Future()
        idle.set_running_or_notify_cancel()
        self._tell(lambda: self._idle.append(idle))
        return idle

    def report(self, report: Report) -> None:
        self._done.append(report)

    def send_progress(self, item: Item[Raw], text: str) -> None:
        self._progress[item.id] = Progress(storable(text), item.claim)
        self._tell()

    def stop(self, *, handlers_ended: bool = False) -> None:
        self._stopping = True
        self._handlers_ended |= handlers_ended
        self._tell(self._stop_heard.cancel)

    def _tell(self, action: Callable[[], object] = lambda: None) -> None:
        def on_the_loop() -> None:
            action()
            if current_job.terminated.is_set():
                self._stopping = True
                self._stop_heard.cancel()
            self._wake_handlers()
            self._changed.set()

        self._loop.call_soon_threadsafe(on_the_loop)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                while not (self._handlers_ended and not self._calls and not self._unsent()):
                    self._changed.clear()
                    self._step()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(min(_TICK, self._lease / 6)):
                            await self._changed.wait()
        except* Exception as errors:
            raise errors.exceptions[0] from None
        finally:
            self.stop()

    def _unsent(self) -> bool:
        return bool(self._todo or self._done or self._progress)

    def _step(self) -> None:
        if not self._stopping and (current_job.stop_requested() or self._has_drained()):
            self.stop()
        if self._stopping:
            self._hand_back()
        self._wake_handlers()
        while not self._stopping and (limit := self._wanted()):
            self._claim(limit)
        is_due = self._stopping or time.monotonic() > self._reported_at + _TICK
        while self._done and is_due and len(self._calls) < _CALLS_AT_ONCE and self._claim(0):
            pass
        busy = self._calls.values()
        if self._progress and "progress" not in busy:
            self._begin(self._send_progress(), "progress")
        renew_before = time.monotonic() + self._lease * 2 / 3
        if "renewal" not in busy and min(self._held.values(), default=math.inf) < renew_before:
            self._begin(self._renew(), "renewal")

    def _has_drained(self) -> bool:
        all_idle = len(self._idle) == self._demand.handlers and not self._calls
        return bool(not self._demand.forever and self._empty_at and all_idle and not self._unsent())

    def _wake_handlers(self) -> None:
        count = len(self._idle)
        if not self._stopping:
            try:
                is_in_doubt = self._held.get(self._todo[0].claim, math.inf) <= time.monotonic()
            except IndexError:
                return
            count = 0 if is_in_doubt else min(count, len(self._todo))
        for _ in range(count):
            self._idle.pop().set_result(None)

    def _hand_back(self) -> None:
        with suppress(IndexError):
            while True:
                item = self._todo.popleft()
                if item.claim in self._held:
                    self._done.append(Report(item.id, "postponed", item.claim))

    def _wanted(self) -> int:
        """How many items to ask for in one more claim."""
        asking = [call for call in self._calls.values() if isinstance(call, Claim) and call.limit]
        if self._todo or not self._idle or len(asking) > 1:
            return 0
        if self._empty_at and not self._done:
            pause = _TICK / 2 if self._demand.forever else _BETWEEN_EMPTY_CLAIMS
            if asking or time.monotonic() < self._empty_at + pause:
                return 0
        missing = len(self._idle) - sum(claim.limit for claim in asking)
        if batch := self._demand.batch:
            is_quick = time.monotonic() < self._supplied_at + _QUICK_BATCH
            return batch if missing > 0 or (is_quick and not self._empty_at) else 0
        return max(0, min(missing, limits.PAGE_ITEMS))

    def _claim(self, limit: int) -> bool:
        """Begin a call with the results so far. Return whether there was anything to ask or say."""
        results = self._next_results()
        if not (limit or results):
            return False
        is_idle = self._demand.forever and self._empty_at and not results
        # If the reply is lost, there must be time to ask again before its items are abandoned.
        wait = min(_LONG_POLL, self._lease / 3) if is_idle else 0
        request_id = new_request_id() if limit else None
        claim = Claim(limit, wait, self._demand.lease, request_id, self._demand.reference, results)
        if results:
            self._reported_at = time.monotonic()
        self._begin(self._exchange(claim), claim)
        return True

    def _next_results(self) -> list[Report]:
        results: list[Report] = []
        size = rows = 0
        for _ in range(min(len(self._done), limits.PAGE_ITEMS)):
            report = self._done.popleft()
            if report.id in self._progress:  # Its progress goes first.
                self._done.append(report)
                continue
            size += len(encode(report) if report.error or report.follow_ups else report.output)
            rows += len(report.follow_ups)
            if results and (size > limits.MESSAGE_BYTES / 2 or rows > limits.BATCH_ITEMS):
                self._done.appendleft(report)
                break
            results.append(report)
        return results

    def _begin(self, call: Coroutine[Any, Any, None], what: Claim[Report] | str) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            del self._calls[task]
            self._changed.set()

        task = self._tasks.create_task(call)
        self._calls[task] = what
        task.add_done_callback(ended)

    async def _exchange(self, claim: Claim[Report]) -> None:
        began, changes = time.monotonic(), self._changes
        try:
            reply = await (self._send(claim) if claim.results else self._send_unless_stopped(claim))
        except WorkyardError as error:
            if not claim.results or error.status in _FINAL_REFUSALS:
                raise
            await self._report_in_halves(claim, error)
            return
        if reply is None:
            return
        for report in claim.results:
            self._held.pop(report.claim, None)
        self.refused += len(reply.errors)
        for refusal in reply.errors:
            log.warning("The result of item %s was refused. %s", refusal.id, refusal.detail)
        self._lease = reply.lease
        self._held |= dict.fromkeys((item.claim for item in reply.items), began + reply.lease)
        self._todo += reply.items
        if reply.items:
            self._supplied_at = time.monotonic()
        if claim.limit and not reply.items and changes == self._changes:
            # A forever worker goes straight from its first empty claim to a long poll.
            self._empty_at = began - (_TICK if self._demand.forever and not claim.wait else 0)
        elif reply.items or claim.results:
            self._empty_at = None
        self._changes += bool(reply.items or claim.results)
        self._wake_handlers()

    async def _report_in_halves(self, claim: Claim[Report], error: WorkyardError) -> None:
        """One result that the server cannot take must not cost the others theirs."""
        if len(claim.results) == 1 and not claim.limit:
            [report] = claim.results
            log.error("The result of item %s was not recorded. %s", report.id, error.detail)
            self._held.pop(report.claim, None)
            self.refused += 1
            return
        for some in batched(claim.results, math.ceil(len(claim.results) / 2), strict=False):
            await self._exchange(Claim(0, lease=claim.lease, results=list(some)))

    async def _send(self, claim: Claim[Report], patience: float = FOREVER) -> ClaimReply:
        address = path("queues", self._demand.queue, "claim")
        return decode(await self._post(address, claim, float(claim.wait), patience), ClaimReply)

    async def _post(
        self, address: str, body: Any, wait: float = 0, patience: float = FOREVER
    ) -> bytes:
        """Leave a silent connection while the lease still holds, yet let a slow server answer."""
        limit = step = max(self._lease / 4, _SHORTEST_REPLY_LIMIT)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait + limit if patience == FOREVER else None):
                    return await self._link.call(
                        "POST", address, body, hold_open=wait, patience=patience
                    )
            limit += step

    async def _send_unless_stopped(self, claim: Claim[Report]) -> ClaimReply | None:
        sending = asyncio.create_task(self._send(claim))
        try:
            await asyncio.wait([sending, self._stop_heard], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                return sending.result()
        finally:
            sending.cancel()
        # It may have taken items just now. This gets them, so that they can be handed back.
        with suppress(UnavailableError):
            return await self._send(Claim(0, request_id=claim.request_id), _FAREWELL)
        return None

    async def _send_progress(self) -> None:
        for item_id, progress in list(self._progress.items()):
            with suppress(ConflictError, NotFoundError):
                address = path("items", item_id, "progress")
                await self._post(address, progress)
            if self._progress.get(item_id) is progress:
                del self._progress[item_id]

    async def _renew(self) -> None:
        began, claims = time.monotonic(), [claim for claim in self._held if claim]
        reply = await self._post("/items/renew", Renewal(claims))
        for claim in decode(reply, RenewalReply).lost:
            self._held.pop(claim, None)
        self._held |= dict.fromkeys(self._held.keys() & claims, began + self._lease)
