"""Adds that arrive while one is being stored share the next statement and commit."""

import asyncio
from collections import deque
from contextlib import suppress
from functools import cache

from workyard.contracts import limits
from workyard.contracts.errors import WorkyardError
from workyard.item_state import adding
from workyard.item_state.adding import QueueAddress, Stored
from workyard.item_state.planning import Addition
from workyard.kit.outages import is_outage
from workyard.kit.service import Service

_LARGE = 200

type _Entry = tuple[Addition, asyncio.Future[Stored]]


class _Line:
    def __init__(self, service: Service, address: QueueAddress) -> None:
        self.entries: deque[_Entry] = deque()
        self._service = service
        self._address = address
        self._writer = asyncio.create_task(self._write_all(), name=f"add to {address.name}")

    async def _write_all(self) -> None:
        try:
            while self.entries:
                await self._write(self._next_group())
        finally:
            del _lines(self._service)[self._address]

    def _next_group(self) -> list[_Entry]:
        group: list[_Entry] = []
        rows = size = 0
        while self.entries and rows < limits.BATCH_ITEMS and size < limits.MESSAGE_BYTES / 2:
            group.append(self.entries.popleft())
            rows += len(group[-1][0].rows)
            size += group[-1][0].size
        return group

    async def _write(self, group: list[_Entry]) -> None:
        try:
            stored = await _store(self._service, self._address, [addition for addition, _ in group])
        except Exception as error:
            if len(group) > 1 and not isinstance(error, WorkyardError) and not is_outage(error):
                for entry in group:  # One bad add must not fail its neighbours.
                    await self._write([entry])
                return
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
            return
        for _, future in group:
            if not future.done():
                future.set_result(stored)


async def _store(service: Service, address: QueueAddress, additions: list[Addition]) -> Stored:
    async with service.db.connection() as db:
        while True:
            with suppress(*adding.LOST_A_RACE):
                stored = await adding.store(service, db, address, additions)
                break
    stored.announce(service)
    return stored


async def add_in_any_order(service: Service, address: QueueAddress, addition: Addition) -> Stored:
    """A large batch gains nothing from sharing a commit, so it does not wait for its turn."""
    if len(addition.rows) < _LARGE:
        return await add(service, address, addition)
    return await _store(service, address, [addition])


@cache
def _lines(_service: Service) -> dict[QueueAddress, _Line]:
    return {}


def add(service: Service, address: QueueAddress, addition: Addition) -> asyncio.Future[Stored]:
    lines = _lines(service)
    if address not in lines:
        lines[address] = _Line(service, address)
    future: asyncio.Future[Stored] = asyncio.get_running_loop().create_future()
    lines[address].entries.append((addition, future))
    return future
