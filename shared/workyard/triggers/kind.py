"""What the shared code needs to know of one kind of trigger."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from asyncpg import Record

from workyard.contracts.events import TriggerFired
from workyard.kit.changes import About, Change
from workyard.kit.database import Connection
from workyard.kit.definitions import Definitions
from workyard.kit.filtering import by_name, columns
from workyard.kit.service import Service

TABLES = Path(__file__).with_name("tables")

DUE = "due"
DEADLINES = "deadlines"

SEARCHABLE = columns(
    enabled=bool,
    process=by_name("process_key"),
    calendar=by_name("calendar_key"),
    time_zone=str,
    disable_at=datetime,
)


class Moment(NamedTuple):
    """A transaction that holds its triggers' rows, and the database's time once it got them."""

    service: Service
    change: Change
    now: datetime

    @classmethod
    async def of(cls, service: Service, change: Change) -> Moment:
        return cls(service, change, await change.db.fetchval("SELECT clock_timestamp()"))

    @property
    def db(self) -> Connection:
        return self.change.db


@dataclass(frozen=True)
class Kind:
    definitions: Definitions[Any]
    restart: Callable[[Moment, Record | None, Record], Awaitable[None]]
    """Called with the old and the new row when a trigger is made, edited, enabled or disabled."""
    run_now: Callable[[Moment, Record], TriggerFired]
    settled: Callable[[Moment, list[Record]], Awaitable[None]]
    """Called with the fires that have just got their outcome."""
    alert_codes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.definitions.kind

    @property
    def table(self) -> str:
        return self.definitions.table


def about(trigger: Record, traceparent: str | None = None) -> About:
    return About(trigger["tenant_id"], trigger["folder_id"], trigger["name"], traceparent)
