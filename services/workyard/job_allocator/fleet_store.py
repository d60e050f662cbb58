"""Reading a tenant's machines, accounts and connected runners."""

from asyncpg import Record

from workyard.contracts.documents import decode
from workyard.job_allocator.fleet import Account, Fleet, FolderIds, Listener, Machine
from workyard.kit.database import Reader


def folders_of(row: Record) -> FolderIds:
    return None if row["folder_ids"] is None else frozenset(row["folder_ids"])


def folder_column(folders: FolderIds) -> list[int] | None:
    return None if folders is None else sorted(folders)


def _member(row: Record) -> tuple[int, str, str, FolderIds]:
    return row["id"], row["name"], row["name_key"], folders_of(row)


def _accounts(rows: list[Record]) -> dict[str, Account]:
    return {row["name_key"]: Account(*_member(row), row["os_user"]) for row in rows}


def _machine(row: Record, accounts: dict[str, Account]) -> Machine:
    keys = row["account_keys"]
    valid = tuple(accounts[key] for key in keys if key in accounts) if keys else None
    return Machine(*_member(row), decode(row["slots"], dict[str, int]), valid)


def _select(table: str) -> str:
    return f"SELECT * FROM {table} WHERE tenant_id = $1 AND folder_id = 0"


async def fleet(db: Reader, tenant_id: int) -> Fleet:
    accounts = _accounts(await db.fetch(_select("account"), tenant_id))
    machines = await db.fetch(_select("machine"), tenant_id)
    return Fleet({row["name_key"]: _machine(row, accounts) for row in machines}, accounts)


async def machine(db: Reader, tenant_id: int, key: str) -> Machine | None:
    row = await db.fetchrow(f"{_select('machine')} AND name_key = $2", tenant_id, key)
    if row is None:
        return None
    accounts = []
    if keys := row["account_keys"]:
        accounts = await db.fetch(f"{_select('account')} AND name_key = ANY ($2)", tenant_id, keys)
    return _machine(row, _accounts(accounts))


async def listeners(db: Reader, tenant_id: int) -> list[Listener]:
    rows = await db.fetch(
        "SELECT DISTINCT machine_key, account_key, folder_ids FROM host "
        "WHERE tenant_id = $1 AND NOT lost AND NOT draining",
        tenant_id,
    )
    return [Listener(row["machine_key"], row["account_key"], folders_of(row)) for row in rows]
