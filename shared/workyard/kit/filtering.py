"""Turning a list's `where` and `sort` into SQL. Only what an owner names can be asked about."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import Field, StrictBool, TypeAdapter, ValidationError

from workyard.contracts.errors import did_you_mean
from workyard.contracts.filters import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Not,
    Sort,
    invalid_filter,
)
from workyard.contracts.models import Text, Time
from workyard.contracts.values import name_key


class _Kind(NamedTuple):
    reader: TypeAdapter[Any]
    sql_type: str
    described: str


_BIGINT = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]
_KINDS: Mapping[type, _Kind] = frozendict(
    {
        int: _Kind(TypeAdapter(_BIGINT), "bigint", "a whole number"),
        float: _Kind(TypeAdapter(Annotated[float, Field(strict=True)]), "float8", "a number"),
        bool: _Kind(TypeAdapter(StrictBool), "boolean", "true or false"),
        str: _Kind(TypeAdapter(Text), "text", "text"),
        datetime: _Kind(TypeAdapter(Time), "timestamptz", "a time with its zone"),
    }
)
_SIGNS = frozendict(eq="=", ne="IS DISTINCT FROM", gt=">", ge=">=", lt="<", le="<=")
_TEXT_TESTS = frozendict(
    contains="strpos({0}, {1}) > 0",
    starts_with="starts_with({0}, {1})",
    ends_with="right({0}, length({1})) = {1}",
)


class Column(NamedTuple):
    sql: str
    kind: type = str
    is_name_key: bool = False
    choices: tuple[str, ...] = ()

    @property
    def ordered(self) -> str:
        """The same order on every database, whatever its locale."""
        if self.choices:
            return f"array_position('{{{','.join(self.choices)}}}'::text[], {self.sql})"
        return f'({self.sql}) COLLATE "C"' if self.kind is str else self.sql


type Columns = Mapping[str, Column]


def columns(**fields: Any) -> Columns:
    """Give each public field a `Column`, or the type or `Literal` of the column of its name."""
    return frozendict({name: _column(name, given) for name, given in fields.items()})


def _column(name: str, given: Any) -> Column:
    if isinstance(given, Column):
        return given
    if choices := get_args(getattr(given, "__value__", given)):
        return Column(f'"{name}"', choices=choices)
    return Column(f'"{name}"', given)


def by_name(key_column: str) -> Column:
    """A name, compared without regard to case."""
    return Column(key_column, is_name_key=True)


def _find(known: Columns, field: str) -> Column:
    if field not in known:
        hint = did_you_mean(field[:100], known) or f" It has: {', '.join(known)}."
        raise invalid_filter(f"This list cannot be filtered or sorted by {field[:100]!r}.{hint}")
    return known[field]


def where(condition: Condition, known: Columns, arguments: list[Any]) -> str:
    """The values join `arguments`. A comparison with a missing value is false, never unknown."""
    match condition:
        case AllOf(parts):
            return f"({' AND '.join(where(part, known, arguments) for part in parts) or 'true'})"
        case AnyOf(parts):
            return f"({' OR '.join(where(part, known, arguments) for part in parts) or 'false'})"
        case Not(part):
            return f"({where(part, known, arguments)} IS NOT TRUE)"
    return f"({_compare(condition, _find(known, condition.field), arguments)})"


def _compare(comparison: Comparison, column: Column, arguments: list[Any]) -> str:
    field, op, value = comparison.field, comparison.op, comparison.value
    parameter = f"${len(arguments) + 1}::{_KINDS[column.kind].sql_type}"
    if op == "in":
        arguments.append([_read(field, column, each) for each in value if each is not None])
        return f"{column.sql} = ANY ({parameter}[])" + f" OR {column.sql} IS NULL" * (None in value)
    if op in ("eq", "ne") and value is None:
        return f"{column.sql} IS {'NULL' if op == 'eq' else 'NOT NULL'}"
    arguments.append(_read(field, column, value))
    if op in ("eq", "ne"):
        return f"{column.sql} {_SIGNS[op]} {parameter}"
    if column.choices or (op in _TEXT_TESTS and column.kind is not str):
        raise invalid_filter(f"{field} cannot be compared with `{op}`.")
    if op in _TEXT_TESTS:
        return _TEXT_TESTS[op].format(column.sql, parameter)
    return f"{column.ordered} {_SIGNS[op]} {parameter}"


def _read(field: str, column: Column, value: Any) -> Any:
    if column.choices and value not in column.choices:
        raise invalid_filter(f"{field} is one of: {', '.join(column.choices)}.")
    kind = _KINDS[column.kind]
    try:
        value = kind.reader.validate_python(value)
    except ValidationError:
        raise invalid_filter(f"{field} is compared with {kind.described}.") from None
    return name_key(value) if column.is_name_key else value


def order_by(order: Sequence[Sort], known: Columns) -> str:
    """Missing values are the smallest, and ids settle ties, so that pages never overlap."""
    terms: list[str] = []
    for field, descending in order:
        column = _find(known, field)
        if field == "id":
            return ", ".join([*terms, f"id {'DESC' if descending else 'ASC'}"])
        terms.append(f"{column.ordered} {'DESC NULLS LAST' if descending else 'NULLS FIRST'}")
    return ", ".join([*terms, "id"])
