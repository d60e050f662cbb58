"""Turning a filter and an order from UiPath's names into Workyard's."""

from typing import Any

from workyard.contracts.filters import (
    MOST_LEVELS,
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Not,
    Sort,
    invalid_filter,
    too_deep,
)
from workyard.uipath.entities import ABSENT, Entity, Property
from workyard.uipath.visit import Visit


async def translate(
    visit: Visit, entity: Entity[Any], condition: Condition, level: int = 1
) -> Condition:
    if level > MOST_LEVELS:
        raise too_deep()
    match condition:
        case AllOf(parts) | AnyOf(parts):
            ours = [await translate(visit, entity, part, level + 1) for part in parts]
            return type(condition)(tuple(ours))
        case Not(part):
            return Not(await translate(visit, entity, part, level + 1))
    name, op, value = condition.field, condition.op, condition.value
    about = entity.property_named(name)
    values = value if op == "in" else [value]
    if about is ABSENT:
        holds = value is not None if op == "ne" else op in ("eq", "in") and None in values
        return AllOf() if holds else AnyOf()
    if not (about.meaning or about.names):
        if about.field is None:
            raise invalid_filter(f"Workyard cannot filter a {entity.noun} by {name}.")
        return Comparison(about.field, op, value)
    if op not in ("eq", "ne", "in"):
        raise invalid_filter(f"{name} is compared with eq, ne or in.")
    among = await _among(visit, name, about, values)
    return Not(among) if op == "ne" else among


async def _among(visit: Visit, name: str, about: Property, values: list[Any]) -> Condition:
    present = [value for value in values if value is not None]
    pairs: list[tuple[str, Any]] = []
    if about.meaning:
        pairs += [*about.meaning(name, value) for value in present]
    elif about.names and about.field:
        pairs += [(about.field, row.name) for row in await about.names.having(visit, "id", present)]
    if None in values and about.field:
        pairs.append((about.field, None))
    parts = [
        Comparison(field, "in", [value for other, value in pairs if other == field])
        for field in dict(pairs)
    ]
    return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))


def order(entity: Entity[Any], text: str) -> list[Sort]:
    sorts = []
    for term in text.split(",") if text else ():
        name, _, direction = term.strip().partition(" ")
        if (direction := direction.strip().lower()) not in ("", "asc", "desc"):
            raise invalid_filter("$orderby takes properties, each with asc, desc or neither.")
        about = entity.property_named(name)
        if about.field is None or about.names:
            raise invalid_filter(f"Workyard cannot order a list of {entity.noun}s by {name}.")
        sorts.append(Sort(about.field, direction == "desc"))
    return sorts
