"""The API's values as people read them."""

from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec
from msgspec import Raw

from workyard.contracts.documents import encode, to_python
from workyard.contracts.values import DAY, HOUR, MINUTE


def label(code: str) -> str:
    return code.replace("_", " ").capitalize()


def number(count: int) -> str:
    return f"{count:,}"


def _parts(seconds: float) -> list[str]:
    parts = []
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE)):
        count, seconds = divmod(seconds, size)
        parts += [f"{count:.0f}{unit}"] if count else []
    return parts + ([f"{round(seconds, 3):g}s"] if seconds or not parts else [])


def duration(seconds: float) -> str:
    """In a form that the API reads back."""
    return " ".join(_parts(seconds))


def rough_duration(seconds: float) -> str:
    return " ".join(_parts(round(seconds, 2 if seconds < 10 else 0))[:2])


def moment(time: str | datetime, zone: tzinfo) -> datetime:
    parsed = datetime.fromisoformat(time) if isinstance(time, str) else time
    try:
        return parsed.astimezone(zone)
    except OverflowError:  # A deadline at the very end of the year 9999.
        return parsed


def short_time(local: datetime) -> str:
    is_this_year = local.year == datetime.now(UTC).year
    return f"{local.day} {local:%b}{'' if is_this_year else f' {local.year}'}, {local:%H:%M:%S}"


def json_text(value: Any, indent: int = 2) -> str:
    """Only the spacing of unparsed JSON changes, so each number keeps its spelling."""
    return msgspec.json.format(encode(value), indent=indent).decode()


def fields_of(document: Any) -> dict[str, Raw]:
    """Nothing, unless the document is an object."""
    try:
        return msgspec.json.decode(encode(document), type=dict[str, Raw])
    except msgspec.ValidationError:
        return {}


def plain_text(value: Raw) -> str | None:
    """The string, if the value is one that a line of a page can hold exactly."""
    text: str | None = to_python(value) if bytes(value).startswith(b'"') else None
    return text if text is not None and text.isprintable() else None
