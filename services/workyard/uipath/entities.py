"""What UiPath calls each field of a thing. One table serves replies, `$select` and `$filter`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any
from uuid import UUID

from msgspec import Raw

from workyard.contracts.errors import ForbiddenError, did_you_mean, not_found
from workyard.contracts.filters import invalid_filter
from workyard.contracts.models import Model
from workyard.contracts.uipath import Keyed, id_in, key_of
from workyard.contracts.values import name_key
from workyard.uipath.fields import choose
from workyard.uipath.visit import Visit, read

type Shown = dict[str, Any]
type Meaning = Callable[[str, Any], list[tuple[str, Any]]]


@dataclass(frozen=True)
class Property:
    value: Callable[[Any], Any]
    field: str | None = None
    """The field of Workyard's list by which it is filtered and sorted."""
    meaning: Meaning | None = None
    """Given its name and one of UiPath's values, the fields and values that stand for it."""
    names: Entity[Any] | None = None
    """Its value is the name of such a thing, whose id UiPath shows."""


ABSENT = Property(lambda _row: None)
"""Null in every row."""
AMENDED = Property(lambda _row: None)
"""Its entity's `amend` gives its value."""


def same(field: str) -> Property:
    return Property(attrgetter(field), field)


def one_of(
    field: str, words: Mapping[str, str], value: Callable[[Any], Any] | None = None
) -> Property:
    """`words` has Workyard's words by UiPath's."""
    theirs, ours = {word: spelled for spelled, word in words.items()}, value or attrgetter(field)
    return Property(
        lambda row: theirs.get(ours(row)),
        field,
        lambda name, word: [(field, choose(name, word, words))],
    )


def uuid_in(name: str, value: Any) -> UUID:
    with suppress(ValueError):
        return UUID(str(value))
    raise invalid_filter(f"{name} is a UUID.")


def key(kind: Keyed) -> Property:
    def meaning(name: str, value: Any) -> list[tuple[str, Any]]:
        return [("id", held)] if (held := id_in(kind, uuid_in(name, value))) else []

    return Property(lambda row: key_of(kind, row.id), meaning=meaning)


def id_of(entity: Entity[Any], field: str) -> Property:
    return Property(attrgetter(field), field, names=entity)


def as_model[T: Model](kind: type[T]) -> Callable[[bytes | Raw], T]:
    return lambda document: read(document, kind)


def of_definition(kind: Keyed) -> dict[str, Property]:
    return {
        "Id": same("id"),
        "Key": key(kind),
        "Name": same("name"),
        "CreationTime": same("created_at"),
        "LastModificationTime": same("updated_at"),
    }


@dataclass(frozen=True, eq=False)
class Entity[Row]:
    noun: str
    path: str
    read: Callable[[bytes | Raw], Row]
    properties: Mapping[str, Property]
    paths: Mapping[str, Property] = frozendict()
    """More names to filter and sort by."""
    expansions: Mapping[str, Property] = frozendict()
    amend: Callable[[Visit, Sequence[Any], list[Shown]], Awaitable[None]] | None = None
    """Fills in what a row alone does not tell."""

    def property_named(self, name: str) -> Property:
        known = {**self.paths, **self.properties}
        return known[spelled(name, known, f"A {self.noun} has no property")]

    async def having(self, visit: Visit, field: str, values: Sequence[Any]) -> list[Row]:
        return [self.read(row) for row in await visit.having(self.path, field, values)]

    async def with_id(self, visit: Visit, id: int) -> Row:
        for row in await self.having(visit, "id", [id]):
            return row
        raise not_found(self.noun, id)

    async def by_name(self, visit: Visit, names: Sequence[str | None]) -> dict[str, Any]:
        """A role that cannot list these things gets none, and so sees null for their ids."""
        with suppress(ForbiddenError):
            rows: list[Any] = await self.having(visit, "name", [name for name in names if name])
            return {name_key(row.name): row for row in rows}
        return {}

    async def show(
        self, visit: Visit, rows: Sequence[Any], expand: Sequence[str] = ()
    ) -> list[Shown]:
        shown: list[Shown] = [{} for _ in rows]
        for name, each in [*self.properties.items(), *((n, self.expansions[n]) for n in expand)]:
            values = [each.value(row) for row in rows]
            if each.names:
                found = await each.names.by_name(visit, values)
                others = [other.id for other in found.values()]
                if name in expand:
                    others = await each.names.show(visit, list(found.values()))
                standing_for = dict(zip(found, others, strict=True))
                values = [value and standing_for.get(name_key(value)) for value in values]
            for fields, value in zip(shown, values, strict=True):
                fields[name] = value
        if self.amend:
            await self.amend(visit, rows, shown)
        return shown

    async def show_one(self, visit: Visit, row: Any) -> Shown:
        [shown] = await self.show(visit, [row])
        return shown


def spelled(name: str, known: Mapping[str, Any], refusal: str) -> str:
    for spelling in known:
        if spelling.lower() == name.lower():
            return spelling
    raise invalid_filter(f"{refusal} {name[:100]!r}.{did_you_mean(name[:100], known)}")
