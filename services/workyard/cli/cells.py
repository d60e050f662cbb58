"""The API's values as people read them."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from workyard.contracts.values import DAY, HOUR, MINUTE
lazy from workyard.contracts.documents import encode
lazy from workyard.contracts.zones import zone_named

NOTHING = "-"

_TIMES = ("time", "deadline", "defer_until")
_DURATIONS = (
    *("_after", "_seconds", "_interval", "_grace", "_for", "_delay", "_wait"),
    *("retention", "sla", "sla_risk"),
)
_DOCUMENTS = ("payload", "output", "arguments", "command")


def duration(seconds: float) -> str:
    """Exact, and in a form that the API reads back."""
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE)):
        if seconds and seconds % size == 0:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.12f}".rstrip("0").rstrip(".") + "s"


def rough_duration(seconds: float) -> str:
    for size in (DAY, HOUR, MINUTE):
        if seconds >= 2 * size:
            return duration(math.floor(seconds / size) * size)
    return duration(round(seconds, 3 if seconds < 1 else 1))


def local_time(time: str) -> str:
    try:
        return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    except OSError:  # Windows has no local time for distant years.
        return time


def time_in(zone: str, time: str) -> str:
    moment = datetime.fromisoformat(time).astimezone(zone_named(zone))
    return moment.strftime("%a %Y-%m-%d %H:%M:%S %Z")


def is_duration(field: str, value: Any) -> bool:
    return isinstance(value, float) and field.endswith(_DURATIONS)


def _assignments(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        text = encode(value).decode() if isinstance(value, Mapping) else cell("", value)
        if value not in (None, []):
            yield f"{name}={text}"


def cell(field: str, value: Any) -> str:
    if value is None or value in ("", [], {}):
        return NOTHING
    if field in _DOCUMENTS or field.endswith("_schema"):
        return encode(value).decode()
    if isinstance(value, str):
        return local_time(value) if field.endswith("_at") or field in _TIMES else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if is_duration(field, value):
        return rough_duration(value) if field.endswith("_seconds") else duration(value)
    if isinstance(value, list):
        return ", ".join(cell("", each) for each in value)
    if isinstance(value, Mapping):
        return " ".join(_assignments(value)) or NOTHING
    return encode(value).decode()
