"""The condition tree that every list takes as `where`, and the order that it takes as `sort`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from workyard.contracts import limits
from workyard.contracts.errors import InvalidError

Operator = Literal["eq", "ne", "gt", "ge", "lt", "le", "in", "contains", "starts_with", "ends_with"]
type Condition = Comparison | AllOf | AnyOf | Not

MOST_CONDITIONS = 200
MOST_LEVELS = 16
MOST_SORT_FIELDS = 5


@dataclass(frozen=True)
class Comparison:
    field: str
    op: Operator
    value: Any


@dataclass(frozen=True)
class AllOf:
    """Without parts it is true."""

    parts: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class AnyOf:
    """Without parts it is false."""

    parts: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Not:
    part: Condition


class Sort(NamedTuple):
    field: str
    descending: bool = False


def invalid_filter(detail: str) -> InvalidError:
    return InvalidError("invalid_filter", detail)


def too_deep() -> InvalidError:
    return invalid_filter(f"A filter is nested at most {MOST_LEVELS} deep.")


def read_condition(text: str | None) -> Condition:
    if text is None:
        return AllOf()
    try:
        condition = _read(msgspec.json.decode(text), 1)
    except msgspec.DecodeError as error:
        raise invalid_filter(f"`where` is not valid JSON. {error}.") from None
    except RecursionError:
        raise too_deep() from None
    if sum(1 for _ in _nodes(condition)) > MOST_CONDITIONS:
        raise invalid_filter(f"A filter has at most {MOST_CONDITIONS} conditions. Use `in`.")
    return condition


def _read(node: object, level: int) -> Condition:
    if level > MOST_LEVELS:
        raise too_deep()
    match node:
        case {"all": list(parts), **rest} if not rest:
            return AllOf(tuple(_read(part, level + 1) for part in parts))
        case {"any": list(parts), **rest} if not rest:
            return AnyOf(tuple(_read(part, level + 1) for part in parts))
        case {"not": part, **rest} if not rest:
            return Not(_read(part, level + 1))
        case {"field": str(field), "op": op, "value": value, **rest} if not rest:
            if op not in get_args(Operator):
                raise invalid_filter(f"`op` is one of: {', '.join(get_args(Operator))}.")
            if op == "in" and not (isinstance(value, list) and len(value) <= limits.PAGE_ITEMS):
                raise invalid_filter(f"`in` takes a list of at most {limits.PAGE_ITEMS:,} values.")
            return Comparison(field, op, value)
    raise invalid_filter(
        'A condition is {"field": NAME, "op": OPERATOR, "value": VALUE}, {"all": [...]}, '
        '{"any": [...]} or {"not": CONDITION}.'
    )


def write_condition(condition: Condition) -> str:
    text = msgspec.json.encode(_plain(condition)).decode()
    if len(text) > limits.FILTER_CHARACTERS:
        raise invalid_filter(
            f"A filter has at most {limits.FILTER_CHARACTERS:,} characters as JSON."
        )
    return text


def _plain(condition: Condition) -> object:
    match condition:
        case AllOf(parts):
            return {"all": [_plain(part) for part in parts]}
        case AnyOf(parts):
            return {"any": [_plain(part) for part in parts]}
        case Not(part):
            return {"not": _plain(part)}
    return condition


def read_sort(text: str | None) -> list[Sort]:
    names = [name.strip() for name in text.split(",")] if text else []
    if len(names) > MOST_SORT_FIELDS:
        raise invalid_filter(f"A list is sorted by at most {MOST_SORT_FIELDS} fields.")
    return [Sort(name.removeprefix("-"), name.startswith("-")) for name in names]


def write_sort(order: list[Sort]) -> str | None:
    return ",".join("-" * descending + field for field, descending in order) or None


def _nodes(condition: Condition) -> Iterator[Condition]:
    yield condition
    match condition:
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from _nodes(part)
        case Not(part):
            yield from _nodes(part)


def fields_of(condition: Condition) -> set[str]:
    return {node.field for node in _nodes(condition) if isinstance(node, Comparison)}


def requirements(condition: Condition) -> list[Condition]:
    """The conditions that must each hold, however their `all` were nested."""
    if isinstance(condition, AllOf):
        return [*requirements(part) for part in condition.parts]
    return [condition]


def listed_values(condition: Condition, field: str) -> list[Any] | None:
    """If the condition says just that the field has one of some values, those values."""
    match condition:
        case Comparison(name, "eq" | "in" as op, value) if name == field:
            values = value if op == "in" else [value]
            return None if None in values else values
        case AnyOf(parts):
            each = [listed_values(part, field) for part in parts]
            return None if None in each else [*(values or ()) for values in each]
    return None
