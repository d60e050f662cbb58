"""A transaction, with the events that commit with it and the wake-ups that follow it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from workyard.contracts.activity import Severity
from workyard.contracts.documents import encode
from workyard.contracts.events import Audited, Envelope, TroubleCleared, TroubleSeen
from workyard.kit.database import Connection, columns
from workyard.kit.tracing import new_traceparent

WHOLE_TENANT = 0


class About(NamedTuple):
    """What an event or a log line is about."""

    tenant_id: int
    folder_id: int
    subject: str
    traceparent: str | None = None

    @classmethod
    def of(cls, event: Envelope) -> About:
        return cls(event.tenant_id, event.folder_id, event.subject, event.traceparent)


@dataclass
class Change:
    db: Connection
    events: list[tuple[Any, ...]] = field(default_factory=list)
    topics: set[str] = field(default_factory=set)
    lines: list[tuple[str, About, dict[str, Any]]] = field(default_factory=list)

    def emit(self, about: About, event: Struct, kind: type[Struct] | None = None) -> None:
        """`kind` names an event whose data travels in another form."""
        traceparent = about.traceparent or new_traceparent()
        self.events.append(((kind or type(event)).__name__, *about[:3], traceparent, encode(event)))

    def wake(self, topic: str) -> None:
        self.topics.add(topic)

    def log(self, event: str, about: About, **fields: Any) -> None:
        """Logged after the commit, so that the log never tells of what did not happen."""
        self.lines.append((event, about, fields))

    def alert(
        self, about: About, code: str, severity: Severity, message: str, kind: str = ""
    ) -> None:
        self.emit(about, TroubleSeen(code, severity, message, kind=kind))

    def clear_alert(self, about: About, code: str, kind: str = "") -> None:
        self.emit(about, TroubleCleared(code, kind))

    def audit(
        self, about: About, user: str, kind: str, before: Any, after: Any, action: str = ""
    ) -> None:
        action = action or (
            "created" if before is None else "deleted" if after is None else "changed"
        )
        self.emit(about, Audited(user, kind, action, Raw(encode(before)), Raw(encode(after))))

    async def write_events(self) -> None:
        await self.db.execute(
            """
            INSERT INTO outbox (type, tenant_id, folder_id, subject, traceparent, data)
            SELECT * FROM unnest(
                $1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::json[])
            """,
            *columns(self.events, 6),
        )
