"""Reading UiPath's JSON, whose names come in any case and whose unknown fields mean nothing."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec import Raw

from workyard.contracts.documents import NULL, check_document, decode, encode
from workyard.contracts.errors import InvalidError

_ANNOTATION = "@odata.type"
_UNSET = re.compile(rb'null|false|0|""|\[\s*\]|\{\s*\}')


def invalid(detail: str) -> InvalidError:
    return InvalidError("invalid_request", detail)


def unsupported(what: str) -> InvalidError:
    return InvalidError("not_supported", f"Workyard does not support {what}.")


def pascal(word: str) -> str:
    return word.title().replace("_", "")


def in_pascal(words: Iterable[str]) -> dict[str, str]:
    """Workyard's words, by UiPath's spelling of them."""
    return {pascal(word): word for word in words}


def choose[T](name: str, word: object, choices: Mapping[str, T]) -> T:
    for choice, meaning in choices.items():
        if isinstance(word, str) and word.lower() == choice.lower():
            return meaning
    raise invalid(f"{name} is one of: {', '.join(choices)}.")


def with_zone(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class Fields:
    """One JSON object. A null is the same as a field that is left out."""

    def __init__(self, document: bytes | Raw) -> None:
        self._values = {
            name.lower(): value for name, value in decode(document, dict[str, Raw]).items()
        }

    def __contains__(self, name: str) -> bool:
        """Whether it is there at all, even as null."""
        return name.lower() in self._values

    def raw(self, name: str) -> Raw | None:
        value = self._values.get(name.lower(), NULL)
        return None if value == NULL else value

    def get[T](self, name: str, kind: type[T]) -> T | None:
        value = self.raw(name)
        return None if value is None else _read(name, value, kind)

    def need[T](self, name: str, kind: type[T]) -> T:
        if (value := self.get(name, kind)) is None:
            raise invalid(f"{name} is required.")
        return value

    def text(self, name: str) -> str | None:
        return self.get(name, str) or None

    def time(self, name: str) -> datetime | None:
        time = self.get(name, datetime) if self.text(name) else None
        return time and with_zone(time)

    def choice[T](self, name: str, choices: Mapping[str, T]) -> T | None:
        word = self.text(name)
        return None if word is None else choose(name, word, choices)

    def part(self, name: str) -> Fields:
        self.need(name, dict[str, Raw])
        return Fields(self._values[name.lower()])

    def parts(self, name: str) -> list[Fields]:
        return [_part(name, each) for each in self.get(name, list[Raw]) or ()]

    def document(self, name: str, what: str) -> Raw | None:
        """A payload or an output: the bytes that were sent, apart from OData's annotations."""
        value = self.raw(name)
        if value is None or _ANNOTATION.encode() not in bytes(value):
            return value
        check_document(value, what)
        return _without_annotations(value)

    def json_text[T](self, name: str, kind: type[T]) -> T | None:
        text = self.text(name)
        return None if text is None else _read(name, text.encode(), kind)

    def in_use(self, names: Iterable[str]) -> list[str]:
        """Those of the fields that ask for something."""
        return [name for name in names if not _UNSET.fullmatch(self.raw(name) or NULL)]

    def refuse(self, *names: str) -> None:
        if used := self.in_use(names):
            raise unsupported(", ".join(used))


def _part(name: str, document: Raw) -> Fields:
    _read(name, document, dict[str, Raw])
    return Fields(document)


def _read[T](name: str, document: bytes | Raw, kind: type[T]) -> T:
    try:
        return decode(document, kind)
    except InvalidError as error:
        raise invalid(f"{name}: {error.detail.removeprefix('The body ')}") from None


def _without_annotations(document: Raw) -> Raw:
    text = bytes(document)
    if _ANNOTATION.encode() not in text or text.startswith(b'"'):
        return document
    if text.startswith(b"["):
        return Raw(encode([_without_annotations(each) for each in decode(text, list[Raw])]))
    fields = decode(text, dict[str, Raw]).items()
    return Raw(
        encode({n: _without_annotations(v) for n, v in fields if not n.endswith(_ANNOTATION)})
    )


def as_text(value: Any) -> str | None:
    """For the fields that UiPath gives as JSON inside a string."""
    text = encode(value).decode()
    return None if text == "null" else text


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
