"""Accounts: the identities as which jobs run, one at a time on a host."""

from typing import Annotated

from fastapi import Query

from workyard.contracts.jobs import Account, AccountSpec
from workyard.contracts.models import ListQuery, Name, Page
from workyard.job_allocator import members, redefinition
from workyard.job_allocator.coordination import lock_definitions
from workyard.kit.access import TenantAdmin, TenantViewer
from workyard.kit.definitions import Definitions
from workyard.kit.routing import api_router

routes = api_router("Accounts")
accounts = Definitions("account", Account, resolved=("folder_ids",))
_visible = members.Members(accounts)


@routes.get("/accounts")
async def list_accounts(call: TenantViewer, query: Annotated[ListQuery, Query()]) -> Page[Account]:
    return await _visible.page(call, query)


@routes.get("/accounts/{name}")
async def get_account(call: TenantViewer, name: Name) -> Account:
    return await _visible.get(call, name)


@routes.put("/accounts/{name}")
async def put_account(call: TenantAdmin, name: Name, spec: AccountSpec) -> Account:
    """Pending jobs whose target it makes invalid are stopped."""
    folder_ids = await members.folder_ids(call, spec.folders)
    async with call.service.change() as change:
        await lock_definitions(change, call.tenant.id)
        row, changed = await accounts.save(
            change, call, name, spec, folder_ids=folder_ids, os_user=spec.os_user
        )
        if changed:
            await redefinition.reconsider(change, call.tenant.id)
    return accounts.show(call, row)


@routes.delete("/accounts/{name}")
async def delete_account(call: TenantAdmin, name: Name) -> None:
    """Machines keep its name, so that none of them starts to run jobs without an account."""
    row = await accounts.find(call.service.db, call, name)
    await redefinition.refuse_if_triggers_use(call, "account", row)
    async with call.service.change() as change:
        await lock_definitions(change, call.tenant.id)
        await accounts.delete(change, call, name)
        await redefinition.reconsider(change, call.tenant.id)
