"""JSON in and out. Payloads, outputs and arguments stay the bytes that were sent.

Parsing them would round long decimals and turn 1e400 into infinity, so they travel as `Raw`.
"""

import hashlib
import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from workyard.contracts import limits
from workyard.contracts.errors import InvalidError, TooLargeError

EMPTY_OBJECT = Raw(b"{}")
NULL = Raw(b"null")

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(?P<lone>\\ud[89a-f][0-9a-f]{2})|\\\\")
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_UNPARSED_FIELDS = frozenset({"arguments", "output"})
_DIGITS_OF_A_FLOAT = 15
_DIGITS_OF_AN_INT = 4000


def _fields_of_model(value: Any) -> Any:
    # Checked by attribute, so that a worker's start does not pay for importing pydantic.
    if hasattr(value, "__pydantic_fields__"):
        return dict(value)
    raise TypeError(f"A value of type {type(value).__name__} cannot be written as JSON.")


def _exact_number(text: str) -> float | Decimal:
    number = float(text)
    if len(text) <= _DIGITS_OF_A_FLOAT and "e" not in text and "E" not in text:
        return number
    exact = Decimal(text)
    return number if Decimal(repr(number)) == exact else exact


def _long_integer(text: str) -> int | Decimal:
    return int(text) if len(text) <= _DIGITS_OF_AN_INT else Decimal(text)


encode = msgspec.json.Encoder(enc_hook=_fields_of_model, decimal_format="number").encode
_parse = msgspec.json.Decoder(float_hook=_exact_number).decode


def to_python(document: bytes | Raw) -> Any:
    """Parse a document. A number that no float can hold becomes a `Decimal`."""
    try:
        return _parse(document)
    except msgspec.ValidationError:  # Python refuses to read an integer this long.
        return json.loads(bytes(document), parse_float=_exact_number, parse_int=_long_integer)


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def decode[T](data: bytes | Raw, kind: type[T]) -> T:
    """Read JSON as `kind`, or say what is wrong with it."""
    try:
        if not (isinstance(data, bytes) and data.isascii()):
            str(data, "utf-8")  # `Raw` fields would let other bytes through.
        value: T = _decoder(kind).decode(data)
    except msgspec.ValidationError as error:
        raise InvalidError("invalid_request", f"{error}.") from None
    except msgspec.DecodeError as error:
        raise InvalidError("invalid_json", f"The body is not valid JSON. {error}.") from None
    except UnicodeDecodeError as error:
        detail = f"The body must be JSON in UTF-8, and byte {error.start} is not UTF-8."
        raise InvalidError("invalid_json", detail) from None
    except RecursionError:
        raise _too_deep("body") from None
    return value


def decode_fields(data: bytes) -> dict[str, Any]:
    """Read an object for a pydantic model, leaving its users' documents unparsed."""
    return {
        name: value.copy() if name in _UNPARSED_FIELDS else decode(value, object)
        for name, value in decode(data, dict[str, Raw]).items()
    }


def replace_lone_surrogates(data: bytes) -> bytes:
    """Half of a surrogate pair is no character, so JSON that spells one is refused otherwise."""
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match["lone"] else match[0], data)


def check_document(document: Raw, what: str) -> None:
    if len(document) > limits.DOCUMENT_BYTES:
        raise TooLargeError(
            f"{what}_too_large",
            f"The {what} takes {len(document):,} bytes and the limit is 1 MiB. "
            "Store large data elsewhere and send a link to it.",
        )
    if len(document) > 2 * limits.DOCUMENT_DEPTH and _nests_too_deep(bytes(document)):
        raise _too_deep(what)


def _nests_too_deep(text: bytes) -> bool:
    if text.count(b"[") + text.count(b"{") <= limits.DOCUMENT_DEPTH:
        return False
    brackets = _STRING.sub(b"", text).translate(_BRACES_AS_BRACKETS, _NOT_BRACKETS)
    for _ in range(limits.DOCUMENT_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # Each pass peels off one level.
    return bool(brackets)


def _too_deep(what: str) -> InvalidError:
    detail = f"The {what} is nested more than {limits.DOCUMENT_DEPTH} deep, which is the limit."
    return InvalidError(f"{what}_too_deep", detail)


def _normal_number(text: str) -> tuple[str]:
    digits, _, exponent = text.lower().partition("e")
    whole, _, fraction = digits.lstrip("-").partition(".")
    significant = (whole + fraction).rstrip("0")
    if not significant.lstrip("0") or len(exponent) > _DIGITS_OF_A_FLOAT:
        return (text if significant else "0",)
    power = int(exponent or 0) + len(whole) - len(significant)
    return (f"{'-' * text.startswith('-')}{significant.lstrip('0')}e{power}",)


def digest(document: bytes | Raw) -> bytes:
    """Equal for documents that differ only in spacing, escapes, key order or number spelling."""
    value = json.loads(bytes(document), parse_int=_normal_number, parse_float=_normal_number)
    return hashlib.sha256(ascii(_sorted(value)).encode()).digest()


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _sorted(value[name]) for name in sorted(value)}
    return [_sorted(element) for element in value] if isinstance(value, list) else value


def merge(defaults: Raw, overrides: Raw) -> Raw:
    """Lay one object's fields over another's."""
    return Raw(encode(decode(defaults, dict[str, Raw]) | decode(overrides, dict[str, Raw])))
