"""How two versions of a definition differ."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from workyard.cli import cells
from workyard.contracts.documents import digest, encode

_ABSENT = sentinel("_ABSENT")
_MOST_DATES = 10


class Difference(NamedTuple):
    field: str
    change: str


def same(one: Any, other: Any) -> bool:
    # Python's own comparison takes true for 1.
    return _ABSENT not in (one, other) and digest(encode(one)) == digest(encode(other))


def differences(old: dict[str, Any], new: dict[str, Any], within: str = "") -> Iterator[Difference]:
    for name in old | new:
        field, before, after = within + name, old.get(name, _ABSENT), new.get(name, _ABSENT)
        if same(before, after):
            continue
        if field.startswith("env.") or field == "url":
            # This ends up in the logs of deployments, and these may hold passwords.
            change = "added" if before is _ABSENT else "removed" if after is _ABSENT else "changed"
            yield Difference(field, change)
        elif isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{field}.")
        elif field == "dates":
            changes = (_dates("adds", after, before), _dates("removes", before, after))
            yield Difference(field, "; ".join(filter(None, changes)))
        else:
            yield Difference(field, f"{_spelled(field, before)} -> {_spelled(field, after)}")


def _dates(verb: str, these: list[str], not_those: list[str]) -> str:
    dates = sorted(set(these) - set(not_those))
    more = f" and {len(dates) - _MOST_DATES:,} more" if len(dates) > _MOST_DATES else ""
    return f"{verb} {', '.join(dates[:_MOST_DATES])}{more}" if dates else ""


def _spelled(field: str, value: Any) -> str:
    if value is _ABSENT or (value is None and "." not in field):
        return "(none)"
    if "." not in field and cells.is_duration(field, value):
        return cells.duration(value)
    return encode(value).decode()
