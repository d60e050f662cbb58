"""Named definitions: saved whole, found without regard to case, and audited."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from asyncpg import Record
from msgspec import Raw

from workyard.contracts.documents import decode, decode_fields, digest, encode
from workyard.contracts.errors import NotFoundError, did_you_mean, not_found
from workyard.contracts.models import Defined, InFolder, ListQuery, Model, Page
from workyard.contracts.values import name_key
from workyard.kit import database, listing
from workyard.kit.access import Call
from workyard.kit.changes import WHOLE_TENANT, Change
from workyard.kit.database import Reader
from workyard.kit.filtering import Column, Columns, by_name, columns

HIDDEN = "(hidden)"

_OF_ANY_DEFINITION = columns(
    id=int, name=by_name("name_key"), created_at=datetime, updated_at=datetime
)
_DESCRIPTION = Column("json_field(spec, '{description}')")


def spec_of[T: Model](row: Record, kind: type[T]) -> T:
    return kind.model_validate(decode_fields(row["spec"]))


@dataclass(frozen=True)
class Definitions[View: Defined]:
    """A table that starts `LIKE definition`. Its other columns are copies for SQL, or state."""

    kind: str
    view: type[View]
    switch: str | None = None
    """A field that operators set during incidents. A definition that omits it keeps its value."""
    resolved: tuple[str, ...] = ()
    """Columns that depend on more than the definition, so that they can change by themselves."""
    private: tuple[str, ...] = ()
    """Columns that are part of the definition, but are never shown."""
    searchable: Columns = frozendict()
    """More to filter and sort by. Every role that can list the definitions must see it."""

    @property
    def compared(self) -> tuple[str, ...]:
        return (*self.resolved, *self.private, *([self.switch] if self.switch else []))

    @property
    def table(self) -> str:
        return f'"{self.kind.replace(" ", "_")}"'

    def _folder_id(self, call: Call) -> int:
        return call.folder.id if issubclass(self.view, InFolder) else WHOLE_TENANT

    def show(self, call: Call, row: Record) -> View:
        fields = decode_fields(row["spec"])
        if issubclass(self.view, InFolder):
            fields["folder"] = call.folder.name
        for name in self.view.model_fields.keys() - fields.keys():
            if name in row.keys():  # noqa: SIM118 (a Record is not a dict)
                fields[name] = row[name]
        fields |= {name: row[name] for name in self.resolved if name in self.view.model_fields}
        return self.view.model_validate(fields)

    async def lookup(self, db: Reader, call: Call, name: str, locking: str = "") -> Record | None:
        return await db.fetchrow(
            f"SELECT * FROM {self.table} "
            f"WHERE tenant_id = $1 AND folder_id = $2 AND name_key = $3 {locking}",
            call.tenant.id,
            self._folder_id(call),
            name_key(name),
        )

    async def find(self, db: Reader, call: Call, name: str, locking: str = "") -> Record:
        if row := await self.lookup(db, call, name, locking):
            return row
        raise await self.missing(db, call.tenant.id, self._folder_id(call), name)

    async def missing(self, db: Reader, tenant_id: int, folder_id: int, name: str) -> NotFoundError:
        rows = await db.fetch(
            f"SELECT name FROM {self.table} WHERE tenant_id = $1 AND folder_id = $2 LIMIT 200",
            tenant_id,
            folder_id,
        )
        hint = did_you_mean(name, [row["name"] for row in rows])
        return not_found(self.kind, name, hint or " Define it with `workyard apply` or a PUT.")

    async def get(self, call: Call, name: str) -> View:
        return self.show(call, await self.find(call.service.db, call, name))

    async def page(self, call: Call, query: ListQuery, **filters: Any) -> Page[View]:
        filters |= {"tenant_id": call.tenant.id, "folder_id": self._folder_id(call)}
        known = {**_OF_ANY_DEFINITION, **self.searchable}
        if "description" in self.view.model_fields:
            known["description"] = _DESCRIPTION
        select = f"SELECT * FROM {self.table}"
        found = await listing.find(call.service.db, select, filters, query, known)
        return found.page(self.show(call, row) for row in found.rows)

    async def hold(self, change: Change, call: Call, name: str) -> Record | None:
        """Keep others from saving this name until the commit, and return what it names now."""
        await database.lock(change.db, f"{self.kind} {call.tenant.id} {name_key(name)}")
        return await self.lookup(change.db, call, name, "FOR NO KEY UPDATE")

    async def save(
        self, change: Change, call: Call, name: str, spec: Model, **columns: Any
    ) -> tuple[Record, bool]:
        """Return the row and whether it changed. Saving what is there already writes nothing."""
        old = await self.hold(change, call, name)
        fields = dict(spec)
        if self.switch and (position := fields.pop(self.switch)) is not None:
            columns[self.switch] = position
        document = encode(fields)
        if (
            old
            and digest(old["spec"]) == digest(document)
            and all(old[column] == columns[column] for column in self.compared if column in columns)
        ):
            return old, False
        columns["spec"] = document
        if old:
            assignments = ", ".join(f"{column} = ${n}" for n, column in enumerate(columns, 2))
            assignments += ", updated_at = clock_timestamp()"
            statement = f"UPDATE {self.table} SET {assignments} WHERE id = $1"
            arguments = [old["id"], *columns.values()]
        else:
            columns |= {"tenant_id": call.tenant.id, "folder_id": self._folder_id(call)}
            columns |= {"name": name, "name_key": name_key(name)}
            places = ", ".join(f"${n}" for n in range(1, len(columns) + 1))
            statement = f"INSERT INTO {self.table} ({', '.join(columns)}) VALUES ({places})"
            arguments = list(columns.values())
        [row] = await change.db.fetch(f"{statement} RETURNING *", *arguments)
        self._audit(change, call, old, row)
        return row, True

    async def flip(
        self, change: Change, call: Call, name: str, position: bool
    ) -> tuple[Record, bool]:
        """Set the switch alone. Return the row and whether it changed."""
        assert self.switch
        old = await self.find(change.db, call, name, "FOR NO KEY UPDATE")
        if old[self.switch] == position:
            return old, False
        [row] = await change.db.fetch(
            f"UPDATE {self.table} SET {self.switch} = $2, updated_at = clock_timestamp() "
            "WHERE id = $1 RETURNING *",
            old["id"],
            position,
        )
        self._audit(change, call, old, row)
        return row, True

    async def delete(self, change: Change, call: Call, name: str) -> Record:
        row = await self.find(change.db, call, name, "FOR UPDATE")
        await change.db.execute(f"DELETE FROM {self.table} WHERE id = $1", row["id"])
        self._audit(change, call, row, None)
        return row

    def _audit(self, change: Change, call: Call, old: Record | None, new: Record | None) -> None:
        def settings(row: Record | None) -> dict[str, Any] | None:
            if row is None:
                return None
            switch = {self.switch: row[self.switch]} if self.switch else {}
            return hide_private(decode_fields(row["spec"])) | switch

        row = new or old
        assert row
        about = call.about(row["name"], row["folder_id"])
        change.audit(about, call.caller.user, self.kind, settings(old), settings(new))


def hide_private(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out what may be secret: the values of variables and arguments, and a URL's path."""
    if "arguments" in fields:
        fields["arguments"] = dict.fromkeys(decode(fields["arguments"], dict[str, Raw]), HIDDEN)
    if "url" in fields:
        url = urlsplit(fields["url"])
        fields["url"] = f"{url.scheme}://{url.netloc.rpartition('@')[2]}/{HIDDEN}"
    if "env" in fields:
        fields["env"] = {
            name: HIDDEN if isinstance(value, str) else value
            for name, value in fields["env"].items()
        }
    return fields
