"""Forms: a body of the API as fields, fields as a body, and a refusal beside its field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import msgspec
from msgspec import Raw
from starlette.responses import Response

from workyard.console import wording
from workyard.console.visit import Visit
from workyard.contracts.errors import InvalidError, WorkyardError

type Shape = Literal[
    "text", "verbatim", "number", "duration", "time", "zone", "flag", "choice", "lines", "json"
]


@dataclass(frozen=True)
class Field:
    name: str
    """As the API calls it. `target.account` lies inside `target`."""
    label: str
    shape: Shape = "text"
    hint: str = ""
    _: KW_ONLY
    required: bool = False
    options: Sequence[str] = ()
    source: str = ""
    """The API's list whose names are the options."""
    blank: str = "None"
    heading: str = ""
    """Starts a group of fields."""

    def is_named_in(self, words: str) -> bool:
        """A reviewer comes from `/users`, so `user_not_found` is about the reviewer."""
        names = (self.name.rpartition(".")[2], self.source.removeprefix("/").removesuffix("s"))
        return any(f"_{name}_" in words for name in names if name)


@dataclass
class Form:
    visit: Visit
    fields: Sequence[Field]
    texts: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """By field. The one under "" concerns the whole form."""

    @property
    def groups(self) -> list[list[Field]]:
        groups: list[list[Field]] = [[]]
        for each in self.fields:
            groups += [[]] if each.heading else []
            groups[-1].append(each)
        return groups

    def fill(self, values: Mapping[str, Any]) -> Form:
        for each in self.fields:
            outer, _, inner = each.name.partition(".")
            value = values.get(outer)
            self.texts[each.name] = self._text(each, value[inner] if inner and value else value)
        return self

    def _text(self, each: Field, value: Any) -> str:
        if value is None or value is False or value == []:
            return ""
        match each.shape:
            case "duration":
                return wording.duration(value)
            case "time":
                return f"{wording.moment(value, self.visit.zone):%Y-%m-%dT%H:%M:%S}"
            case "lines":
                return "\n".join(value)
            case "json":
                return wording.json_text(value)
        return str(value)

    def read(self) -> dict[str, Any]:
        """What was sent. An empty field is left out, so that the API's default applies."""
        self.texts = {each.name: self.visit.field(each.name) for each in self.fields}
        body: dict[str, Any] = {}
        for each in self.fields:
            text = self.texts[each.name]
            if text.strip() or each.shape == "verbatim":
                outer, _, inner = each.name.rpartition(".")
                (body.setdefault(outer, {}) if outer else body)[inner] = self._value(each, text)
            elif each.required:
                self.errors[each.name] = "Fill this in."
        if self.errors:
            raise InvalidError("invalid_form", "")
        return body

    def _value(self, each: Field, text: str) -> Any:
        match each.shape:
            case "verbatim":
                return text
            case "flag":
                return True
            case "time":
                return self.visit.instant(text)
            case "lines":
                return [line.strip() for line in text.split("\n") if line.strip()]
            case "json":
                try:
                    return Raw(msgspec.json.format(text, indent=-1))
                except (msgspec.DecodeError, RecursionError) as error:
                    self.errors[each.name] = f"{error}. Text needs double quotes here."
        return text.strip()

    def _blame(self, error: WorkyardError) -> None:
        """The API starts a sentence with the field's name, or has that name in its code."""
        names = [each.name for each in self.fields]
        detail = error.detail.removeprefix("body: ")
        start, *named = re.split(rf"(?:^|(?<=[.?] ))({'|'.join(names)})(?:\.\S+)?: ", detail)
        for name, sentence in zip(named[::2], named[1::2], strict=True):
            self.errors[name] = sentence[0].upper() + sentence[1:]
        if start:
            clues = f"_{error.code}_{start.split()[0]}_"
            suspects = (each.name for each in self.fields if each.is_named_in(clues))
            self.errors[max(suspects, key=len, default="")] = start

    async def show(
        self, template: str, error: WorkyardError | None = None, /, **values: Any
    ) -> Response:
        if error:
            self._blame(error)
        options = {
            each.name: await self.visit.names(each.source) if each.source else each.options
            for each in self.fields
        }
        status = error.status if error else 200
        return self.visit.show(template, status, form=self, options=options, **values)
