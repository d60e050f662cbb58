"""Reading OData's `$filter` as a condition. Its fields and values are still UiPath's."""

from datetime import datetime
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from workyard.contracts import limits
from workyard.contracts.filters import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Not,
    Operator,
    invalid_filter,
)
from workyard.uipath.fields import with_zone

_GRAMMAR = r"""
    ?either: both (_OR both)*
    ?both: term (_AND term)*
    ?term: _NOT term -> negation
         | "(" either ")"
         | NAME OPERATOR value -> comparison
         | NAME _IN "(" value ("," value)* ")" -> membership
         | NAME "(" NAME "," value ")" (EQUALITY BOOLEAN)? -> call
         | NAME -> flag
    value: TEXT | TIME | UUID | NUMBER | BOOLEAN | NULL

    _OR.2: /or\b/i
    _AND.2: /and\b/i
    _NOT.2: /not\b/i
    _IN.2: /in\b/i
    OPERATOR: /(eq|ne|gt|ge|lt|le)\b/i
    EQUALITY: /(eq|ne)\b/i
    BOOLEAN: /(true|false)\b/i
    NULL: /null\b/i
    NAME: /[a-z_][a-z0-9_]*(\/[a-z_][a-z0-9_]*)*/i
    TEXT: /'(?:[^']|'')*+'/
    UUID.3: /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i
    TIME.2: /[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]+(Z|[+-][0-9]{2}:[0-9]{2})?)?/
    NUMBER: /-?[0-9]{1,19}(\.[0-9]+)?\b/
    %ignore /\s+/
"""
_FUNCTIONS: frozendict[str, Operator] = frozendict(
    contains="contains", startswith="starts_with", endswith="ends_with"
)
_KNOWN = "It takes eq, ne, gt, ge, lt, le, in, and, or, not, contains, startswith and endswith."


@v_args(inline=True)
class _ToCondition(Transformer[Token, Condition]):
    def either(self, *parts: Condition) -> Condition:
        return AnyOf(parts)

    def both(self, *parts: Condition) -> Condition:
        return AllOf(parts)

    def negation(self, part: Condition) -> Condition:
        return Not(part)

    def comparison(self, name: Token, operator: Any, value: Any) -> Condition:
        return Comparison(str(name), operator.lower(), value)

    def membership(self, name: Token, *values: Any) -> Condition:
        return Comparison(str(name), "in", list(values))

    def flag(self, name: Token) -> Condition:
        return Comparison(str(name), "eq", True)

    def call(self, function: Token, name: Token, value: Any, *test: Token) -> Condition:
        if function.lower() not in _FUNCTIONS:
            raise invalid_filter(f"$filter has no function {str(function)!r}. {_KNOWN}")
        holds = Comparison(str(name), _FUNCTIONS[function.lower()], value)
        is_denied = [word.lower() for word in test] in (["eq", "false"], ["ne", "true"])
        return Not(holds) if is_denied else holds

    def value(self, token: Token) -> Any:
        match token.type:
            case "TEXT":
                return token[1:-1].replace("''", "'")
            case "TIME":
                try:
                    return with_zone(datetime.fromisoformat(token))
                except ValueError:
                    raise invalid_filter(f"{token} in $filter is not a time.") from None
            case "NUMBER":
                return float(token) if "." in token else int(token)
            case "BOOLEAN":
                return token.lower() == "true"
        return None if token.type == "NULL" else str(token)


_parse = Lark(_GRAMMAR, start="either", parser="lalr", transformer=_ToCondition()).parse


def parse(text: str) -> Condition:
    if len(text) > limits.FILTER_CHARACTERS:
        raise invalid_filter(f"$filter has at most {limits.FILTER_CHARACTERS:,} characters.")
    try:
        condition: Any = _parse(text)
    except UnexpectedInput as error:
        at = error.pos_in_stream or 0
        near = text[max(at - 40, 0) : at + 20]
        raise invalid_filter(f"$filter cannot be read near {near!r}. {_KNOWN}") from None
    assert isinstance(condition, Comparison | AllOf | AnyOf | Not)
    return condition
