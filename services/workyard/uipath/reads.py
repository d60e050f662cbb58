"""OData's query options, on lists and on single things."""

from collections.abc import Sequence
from typing import Any

from workyard.contracts import limits
from workyard.contracts.errors import TooLargeError
from workyard.contracts.filters import AllOf, Condition, write_condition, write_sort
from workyard.uipath import conditions, filter_syntax
from workyard.uipath.entities import Entity, Shown, spelled
from workyard.uipath.fields import choose, invalid, unsupported
from workyard.uipath.visit import Listed, Visit

_OF_ONE = ("$select", "$expand")
_OF_A_LIST = (*_OF_ONE, "$filter", "$orderby", "$top", "$skip", "$count")
_MOST_SKIPPED = 10**9


class Options:
    def __init__(self, visit: Visit, allowed: Sequence[str] = _OF_A_LIST) -> None:
        self._visit = visit
        self.given: dict[str, str] = {}
        for name, value in visit.request.query_params.multi_items():
            if name.lower() not in map(str.lower, allowed):
                raise unsupported(f"the query option {name[:100]!r} here")
            if self.given.setdefault(name.lower(), value) != value:
                raise invalid(f"{name} is given twice.")
        self.top = self.number("$top", limits.PAGE_ITEMS, most=limits.PAGE_ITEMS)
        self.skip = self.number("$skip", 0)
        self.orderby = self.given.get("$orderby", "")
        self.counts = choose(
            "$count", self.given.get("$count", "true"), {"true": True, "false": False}
        )
        text = self.given.get("$filter", "").strip()
        self.filter = filter_syntax.parse(text) if text else AllOf()

    def number(self, name: str, default: int, most: int = _MOST_SKIPPED) -> int:
        text = self.given.get(name, str(default))
        if not (text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= most):
            raise invalid(f"{name} is a whole number from 0 to {most:,}.")
        return int(text)

    def _names(self, option: str) -> list[str]:
        return [name.strip() for name in self.given.get(option, "").split(",") if name.strip()]

    async def show(self, entity: Entity[Any], rows: Sequence[Any]) -> list[Shown]:
        refusal = f"Workyard cannot expand a {entity.noun}'s"
        expand = [spelled(name, entity.expansions, refusal) for name in self._names("$expand")]
        known = {**entity.properties, **entity.expansions, "*": None}
        refusal = f"A {entity.noun} has no property"
        selected = {spelled(name, known, refusal) for name in self._names("$select")}
        shown = await entity.show(self._visit, rows, list(dict.fromkeys(expand)))
        if not selected or "*" in selected:
            return shown
        selected.update(expand)
        return [{name: fields[name] for name in fields if name in selected} for fields in shown]

    async def fetch(self, entity: Entity[Any], *required: Condition, skip: int, top: int) -> Listed:
        where = AllOf((*required, await conditions.translate(self._visit, entity, self.filter)))
        page = await self._visit.page(
            entity.path,
            where=write_condition(where),
            sort=write_sort(conditions.order(entity, self.orderby)),
            offset=skip,
            limit=max(top, 1),
            total=self.counts,
        )
        del page.items[top:]
        return page

    def reply(self, value: list[Shown], total: int | None, *, has_more: bool) -> Shown:
        reply: Shown = {"@odata.count": total} if self.counts else {}
        if has_more and "$top" not in self.given:
            options = self.given | {"$skip": self.skip + len(value)}
            reply["@odata.nextLink"] = str(self._visit.request.url.replace_query_params(**options))
        elif has_more and len(value) < self.top:
            # A client that pages with $skip would take a short page for the last one.
            detail = f"Only {len(value)} of these fit in a reply. Ask for a smaller $top."
            raise TooLargeError("reply_too_large", detail)
        return reply | {"value": value}


async def listing(visit: Visit, entity: Entity[Any], *required: Condition) -> Shown:
    """`required` is in Workyard's names."""
    options = Options(visit)
    page = await options.fetch(entity, *required, skip=options.skip, top=options.top)
    value = await options.show(entity, [entity.read(row) for row in page.items])
    return options.reply(value, page.total, has_more=page.next is not None)


async def single(visit: Visit, entity: Entity[Any], row: Any) -> Shown:
    [shown] = await Options(visit, _OF_ONE).show(entity, [row])
    return shown
