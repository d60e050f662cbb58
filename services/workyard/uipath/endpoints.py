"""Declaring UiPath's endpoints."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workyard.uipath import reads
from workyard.uipath.entities import Entity, Shown
from workyard.uipath.visit import Visit

type Handler = Callable[..., Awaitable[Any]]

_SHORT_FORMS = frozendict({"~": "UiPath.Server.Configuration.OData.", "^": "UiPathODataSvc."})
_PARAMETERS = frozendict(id="[0-9]{1,18}", key="[^/()]+")


@dataclass(frozen=True)
class Endpoint:
    method: str
    template: str
    """Below `odata/` unless it starts with a slash, with `~` and `^` for UiPath's namespaces."""
    handler: Handler
    """Gets the visit and the path's parameters. What it returns is sent as JSON; None is 204."""
    status: int = 200
    needs_key: bool = True

    @cached_property
    def path(self) -> str:
        path = self.template.translate(str.maketrans(dict(_SHORT_FORMS)))
        return path if path.startswith("/") else f"/odata/{path}"

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        pattern = re.escape(self.path)
        for name, text in _PARAMETERS.items():
            pattern = pattern.replace(re.escape(f"{{{name}}}"), f"(?P<{name}>{text})")
        return re.compile(rf"{pattern}(?:\(\))?/?", re.IGNORECASE | re.ASCII)


class Endpoints(list[Endpoint]):
    def on[F: Handler](
        self, method: str, template: str, status: int = 200, *, needs_key: bool = True
    ) -> Callable[[F], F]:
        def register(handler: F) -> F:
            self.append(Endpoint(method, template, handler, status, needs_key))
            return handler

        return register

    def readable(self, name: str, entity: Entity[Any], find: Handler | None = None) -> None:
        """The list, and one by id."""

        @self.on("GET", name)
        async def many(visit: Visit) -> Shown:
            return await reads.listing(visit, entity)

        @self.on("GET", name + "({id})")
        async def one(visit: Visit, id: int) -> Shown:
            return await reads.single(visit, entity, await (find or entity.with_id)(visit, id))
