"""Wake-ups for long polls and timers, on this replica and on the others.

A wake-up carries no data and may be lost, so every sleep is capped and the tables decide.
"""

import asyncio
import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched

from workyard.kit import database
from workyard.kit.outages import is_outage, patiently

_TOPICS_PER_NOTIFY = 100  # A payload holds under 8,000 bytes.
_COALESCE_SECONDS = 0.01
_PING_SECONDS = 10

type _Line = dict[Bell, None]


class Bell:
    def __init__(self, line: _Line, cap: float) -> None:
        self.rung = asyncio.Event()
        self._line = line
        self._cap = cap

    @property
    def is_first(self) -> bool:
        return next(iter(self._line)) is self

    async def wait(self, seconds: float = math.inf) -> None:
        """Return when rung since the last wait, or after `seconds`."""
        if self.is_first:
            seconds = min(seconds, self._cap)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.rung.wait()
        self.rung.clear()


class Wakeups:
    def __init__(self, sleep_cap: float) -> None:
        self._cap = sleep_cap
        self._lines: dict[str, dict[Hashable, _Line]] = {}
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()

    @contextmanager
    def watch(self, topic: str, *, line: Hashable = None) -> Iterator[Bell]:
        """Watch, then read the tables, then wait: in that order nothing is missed.

        Watchers that name the same `line` want the same thing, so only the first is woken, and
        the next when it leaves. A thousand idle workers then cost what one does.
        """
        line = line or object()
        lines = self._lines.setdefault(topic, {})
        bells = lines.setdefault(line, {})
        bell = Bell(bells, self._cap)
        bells[bell] = None
        try:
            yield bell
        finally:
            was_first = bell.is_first
            del bells[bell]
            if not bells:
                del lines[line]
                if not lines:
                    del self._lines[topic]
            elif was_first:
                next(iter(bells)).rung.set()

    def ring(self, topic: str) -> None:
        """Call it after the commit. A NOTIFY inside the transaction would queue all commits."""
        self.ring_here(topic)
        self._unsent.add(topic)
        self._has_unsent.set()

    def ring_here(self, topic: str) -> None:
        for bells in self._lines.get(topic, {}).values():
            next(iter(bells)).rung.set()

    def ring_everyone_here(self) -> None:
        for lines in self._lines.values():
            for bells in lines.values():
                for bell in bells:
                    bell.rung.set()

    async def connect_replicas(self, url: str, service: str) -> None:
        while True:
            await self._exchange(
                await patiently(
                    "wake-ups", lambda: database.connect(url, service, synchronous_commit="off")
                ),
                channel=f"workyard_{database.schema_of(service)}",
            )
            await asyncio.sleep(_COALESCE_SECONDS)

    async def _exchange(self, db: database.Connection, channel: str) -> None:
        """Hear and tell the other replicas until the connection is lost."""
        own_pid = db.get_server_pid()

        def heard(_db: object, pid: int, _channel: str, topics: object) -> None:
            if pid != own_pid:
                for topic in str(topics).split():
                    self.ring_here(topic)

        topics: set[str] = set()
        try:
            db.add_termination_listener(lambda _db: self._has_unsent.set())
            async with asyncio.timeout(database.CONNECT_SECONDS):
                await db.add_listener(channel, heard)
            self.ring_everyone_here()
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_unsent.wait(), _PING_SECONDS)
                self._has_unsent.clear()
                topics, self._unsent = self._unsent, set()
                await db.execute(
                    "SELECT pg_notify($1, topics) FROM unnest($2::text[]) AS topics",
                    channel,
                    [" ".join(some) for some in batched(topics, _TOPICS_PER_NOTIFY, strict=False)],
                    timeout=database.CONNECT_SECONDS,
                )
                await asyncio.sleep(_COALESCE_SECONDS)
        except Exception as error:
            if not is_outage(error):
                raise
            self._unsent |= topics
            self._has_unsent.set()
        finally:
            db.terminate()
