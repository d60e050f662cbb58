"""What machines and accounts have in common: they belong to the tenant, or to some folders."""

from dataclasses import dataclass
from typing import Any

from asyncpg import Record

from workyard.contracts.errors import InvalidError, not_found
from workyard.contracts.jobs import Account, Machine
from workyard.contracts.models import ListQuery, Page
from workyard.job_allocator.fleet import common
from workyard.job_allocator.fleet_store import folders_of
from workyard.kit.access import Call
from workyard.kit.database import Reader
from workyard.kit.definitions import Definitions


async def folder_ids(call: Call, names: list[str] | None) -> list[int] | None:
    if names is None:
        return None
    await call.refresh()
    for name in names:
        if not call.tenant.folder_named(name):
            raise InvalidError("unknown_folder", f"There is no folder {name!r}. Create it first.")
    return sorted({call.folder_named(name).id for name in names})


@dataclass(frozen=True)
class Members[View: (Account, Machine)]:
    """A key for some folders sees only the members that serve one of them."""

    definitions: Definitions[View]

    async def find(self, db: Reader, call: Call, name: str) -> Record:
        if call.caller.folder_ids is None:
            return await self.definitions.find(db, call, name)
        row = await self.definitions.lookup(db, call, name)
        if row is None or not common(folders_of(row), call.caller.folder_ids):
            raise not_found(self.definitions.kind, name)
        return row

    async def get(self, call: Call, name: str) -> View:
        row = await self.find(call.service.db, call, name)
        return self._for_caller(call, self.definitions.show(call, row))

    async def page(self, call: Call, query: ListQuery) -> Page[View]:
        filters: dict[str, Any] = {}
        if call.caller.folder_ids is not None:
            filters["id"] = await call.service.db.fetchval(
                f"SELECT ARRAY(SELECT id FROM {self.definitions.table} "
                "WHERE tenant_id = $1 AND (folder_ids IS NULL OR folder_ids && $2))",
                *(call.tenant.id, list(call.caller.folder_ids)),
            )
        page = await self.definitions.page(call, query, **filters)
        page.items = [self._for_caller(call, each) for each in page.items]
        return page

    def _for_caller(self, call: Call, member: View) -> View:
        if call.caller.folder_ids is not None and member.folders:
            member.folders = [
                name
                for name in member.folders
                if (folder := call.tenant.folder_named(name)) and call.reaches(folder.id)
            ]
        return member
