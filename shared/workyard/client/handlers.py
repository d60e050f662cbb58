"""What a handler gets, and what it can raise."""

from collections.abc import Callable, Generator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Raw

from workyard.contracts.documents import to_python
from workyard.contracts.items import Item
from workyard.contracts.values import seconds

type When = datetime | timedelta | float | str
"""A time with its zone, or a duration from now."""

_UNREAD = sentinel("_UNREAD")


def instant(when: When | None) -> datetime | None:
    if isinstance(when, str) and ":" in when:
        when = datetime.fromisoformat(when)
    if isinstance(when, datetime) and when.tzinfo is None:
        raise ValueError(f"{when} has no time zone. Give one, as in datetime.now(UTC).")
    if when is None or isinstance(when, datetime):
        return when
    return datetime.now(UTC) + (
        when if isinstance(when, timedelta) else timedelta(0, seconds(when))
    )


def with_instants(fields: Mapping[str, Any]) -> dict[str, Any]:
    times = fields.keys() & {"defer_until", "deadline"}
    return {**fields, **{name: instant(fields[name]) for name in times}}


class BusinessError(Exception):
    """The item itself is wrong, so it fails and is not retried."""

    def __init__(self, reason: str = "", details: str | None = None) -> None:
        super().__init__(reason)
        self.details = details


class Postpone(Exception):
    """Make the item new again, ready at `until`, or else in a minute. It costs no retry."""

    def __init__(self, until: When | None = None, *, deadline: When | None = None) -> None:
        super().__init__(until)
        self.until = instant("1m" if until is None else until)
        self.deadline = instant(deadline)


class TooManyFailuresError(Exception):
    """`work` has stopped, so that one cause does not fail the whole queue."""


class _Sent:
    """Lets an async handler `await` a call that needs no waiting."""

    def __await__(self) -> Generator[None]:
        yield from ()


class WorkItem:
    """A claimed item. It also has each of the item's fields: `id`, `reference`, `key` ..."""

    __slots__ = ("_payload", "_send_progress", "follow_ups", "raw")

    def __init__(self, raw: Item[Raw], send_progress: Callable[[Item[Raw], str], None]) -> None:
        self.raw = raw
        self.follow_ups: list[dict[str, Any]] = []
        self._send_progress = send_progress
        self._payload: Any = _UNREAD

    def __getattr__(self, field: str) -> Any:
        if field == "raw":  # asked of a copy that has no fields yet
            raise AttributeError(field)
        return getattr(self.raw, field)

    def __repr__(self) -> str:
        return f"WorkItem(id={self.raw.id}, reference={self.raw.reference!r})"

    @property
    def payload(self) -> Any:
        if self._payload is _UNREAD:
            self._payload = to_python(self.raw.payload)
        return self._payload

    def progress(self, text: str) -> _Sent:
        """Show how far the work is. It is sent in the background, before the result."""
        self._send_progress(self.raw, str(text))
        return _Sent()

    def follow_up(self, queue: str, payload: Any, **fields: Any) -> None:
        """Add an item to `queue` if, and only if, this one is recorded as successful."""
        # Checked once the handler is through: an error here would have the work done again.
        self.follow_ups.append({"queue": queue, "payload": payload, **fields})
