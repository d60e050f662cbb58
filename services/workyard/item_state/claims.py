"""A worker's call: record its results, then hand it items, waiting for some if it asks."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import datetime
from typing import NamedTuple
from weakref import WeakValueDictionary

import asyncpg
from msgspec import Raw

from workyard.contracts.documents import NULL, decode
from workyard.contracts.items import Item, Report
from workyard.item_state import (
    adding,
    deferral,
    expiry,
    follow_ups,
    jobs,
    queues,
    reading,
    reports,
    unrecorded,
)
from workyard.item_state.exchange import Exchange, Wanted, request_digest
from workyard.item_state.planning import request_id_reused
from workyard.item_state.queues import StoredQueue
from workyard.item_state.reports import Errors
from workyard.kit.access import Call
from workyard.kit.tracing import new_traceparent

_AFTER_AN_EMPTY_CLAIM = f"""
    WITH noted AS (
        INSERT INTO job_fact SELECT $4, $1, 'found_nothing' WHERE $4::bigint IS NOT NULL
        ON CONFLICT DO NOTHING
    )
    SELECT {deferral.next_due("$1")} AS next_ready_at, clock_timestamp() AS now, digest, reply
    FROM (SELECT) AS always LEFT JOIN LATERAL (
        SELECT * FROM request WHERE caller = $2 AND request_id = $3 OFFSET 0) AS earlier ON true
    """


_LARGE = 200
_turns: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()


def _turn(exchange: Exchange) -> AbstractAsyncContextManager[None]:
    """Large claims step over one another's rows, so more than three at once only slow all down."""
    if exchange.wanted.limit < _LARGE:
        return nullcontext()
    return _turns.setdefault(exchange.queue.id, asyncio.Semaphore(3))


class Answer(NamedTuple):
    items: list[Item[Raw]]
    next_ready_at: datetime | None = None
    is_repeat: bool = False


class Session:
    """One call's dealings with a queue."""

    def __init__(self, call: Call, queue: StoredQueue, results: list[Report]) -> None:
        follow_ups.check_count(results)
        self.queue = queue
        self.errors: Errors = []
        self._call = call
        self._results = results
        self._traceparent = call.traceparent or new_traceparent()

    async def report(self) -> None:
        if self._results:
            await self._exchange(Wanted())

    async def claim(self, wanted: Wanted) -> Answer:
        while True:
            try:
                exchange = await self._exchange(wanted)
            except _Repeated:
                await self.report()
                return await self._without_items(wanted)
            if exchange.taken:
                expiry.expect(self._call.service, self.lease(wanted))
                return Answer(self._items(exchange))
            if not exchange.summary.ready:
                answer = await self._without_items(wanted)
                # The timer may be a moment behind.
                if answer.is_repeat or not await self._release(answer, exchange.summary.now):
                    return answer

    async def close(self, request_id: str) -> Answer:
        """Return what a claim that was given up has taken, and keep it from taking any later."""
        await self._call.service.db.fetchval(
            "INSERT INTO request (caller, request_id, digest, reply) "
            """VALUES ($1, $2, $3, '["", []]') ON CONFLICT DO NOTHING""",
            *(self._call.caller.id, request_id, request_digest(self.queue)),
        )
        return await self._without_items(Wanted(request_id=request_id))

    def lease(self, wanted: Wanted) -> float:
        longest = self.queue.rules.spec.abandon_after
        return min(wanted.lease or longest, longest)

    async def _release(self, answer: Answer, now: datetime) -> bool:
        if not answer.next_ready_at or answer.next_ready_at > now:
            return False
        return bool(await deferral.release(self._call.service, self.queue))

    async def _exchange(self, wanted: Wanted) -> Exchange:
        call = self._call
        while True:
            first, repeats, errors = reports.sift(self.queue, self._results)
            exchange = Exchange(self.queue, call.caller, self._traceparent, first, wanted)
            try:
                await self._run(exchange)
                break
            except asyncpg.RaiseError:
                raise jobs.job_ended() from None
            except asyncpg.NoDataFoundError:
                self.queue = await queues.reread(call.service, self.queue)
            except adding.LOST_A_RACE as error:
                if getattr(error, "table_name", None) == "request":
                    raise _Repeated from None
        self._results = repeats
        self.errors += errors + await unrecorded.explain(call, self.queue, exchange.unrecorded)
        await self.report()
        return exchange

    async def _run(self, exchange: Exchange) -> None:
        service, stored = self._call.service, []
        async with _turn(exchange), service.db.connection() as db:
            if any(report.follow_ups for report in exchange.reports):
                async with db.transaction():
                    stored = await follow_ups.add(service, db, exchange)
                    await exchange.run(db)
            else:
                await exchange.run(db)
        exchange.announce(service)
        for each in stored:
            each.announce(service)

    async def _without_items(self, wanted: Wanted) -> Answer:
        call = self._call
        saw_all = wanted.limit and wanted.reference is None
        [row] = await call.service.db.fetch(
            _AFTER_AN_EMPTY_CLAIM,
            *(self.queue.id, call.caller.id, wanted.request_id),
            call.caller.job_id if saw_all else None,
        )
        if row["reply"] is None:
            return Answer([], row["next_ready_at"])
        if row["digest"] != request_digest(self.queue):
            raise request_id_reused()
        nonce, ids = decode(row["reply"], tuple[str, list[int]])
        items = await reading.still_claimed(call, self.queue, ids, nonce)
        return Answer(items, None if items else row["next_ready_at"], is_repeat=True)

    def _items(self, exchange: Exchange) -> list[Item[Raw]]:
        queue, folder, caller = self.queue.name, self._call.folder.name, self._call.caller
        user, job_id, now = caller.user, caller.job_id, exchange.summary.now
        nonce, queue_id = exchange.wanted.nonce, self.queue.id
        # fmt: off
        return [
            Item(
                id_, queue, folder, "in_progress", Raw(payload), key, reference, priority,
                defer_until, deadline, created_at, retry_of, retry_number, chain or [id_],
                "in_progress", NULL, f"{id_}.{nonce}", now, user, job_id,
                None, None, None, "none", None, None, queue_id,
            )
            for id_, payload, key, reference, priority, defer_until, deadline, created_at,
                retry_of, retry_number, chain in exchange.taken
        ]
        # fmt: on


class _Repeated(Exception):
    """A claim with this request_id has taken items before."""
