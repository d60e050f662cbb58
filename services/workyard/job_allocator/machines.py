"""Machines: the templates to which hosts connect."""

from datetime import timedelta
from typing import Annotated

from fastapi import Query

from workyard.contracts.documents import encode
from workyard.contracts.errors import InvalidError
from workyard.contracts.jobs import Host, Machine, MachineSpec
from workyard.contracts.models import ListQuery, Name, Page
from workyard.contracts.values import name_key
from workyard.job_allocator import hosts, members, redefinition
from workyard.job_allocator.accounts import accounts
from workyard.job_allocator.coordination import lock_definitions
from workyard.kit.access import Call, TenantAdmin, TenantViewer
from workyard.kit.changes import WHOLE_TENANT, Change
from workyard.kit.definitions import Definitions
from workyard.kit.routing import api_router

routes = api_router("Machines")
machines = Definitions("machine", Machine, resolved=("folder_ids",))
visible = members.Members(machines)


@routes.get("/machines")
async def list_machines(call: TenantViewer, query: Annotated[ListQuery, Query()]) -> Page[Machine]:
    return await visible.page(call, query)


@routes.get("/machines/{name}")
async def get_machine(call: TenantViewer, name: Name) -> Machine:
    return await visible.get(call, name)


@routes.get("/machines/{name}/hosts")
async def list_hosts(
    call: TenantViewer, name: Name, query: Annotated[ListQuery, Query()]
) -> Page[Host]:
    """The runners that are connected."""
    return await hosts.page(call, await visible.find(call.service.db, call, name), query)


@routes.put("/machines/{name}")
async def put_machine(call: TenantAdmin, name: Name, spec: MachineSpec) -> Machine:
    """Pending jobs whose target it makes invalid are stopped."""
    folder_ids = await members.folder_ids(call, spec.folders)
    async with call.service.change() as change:
        await lock_definitions(change, call.tenant.id)
        row, changed = await machines.save(
            change,
            call,
            name,
            spec,
            folder_ids=folder_ids,
            slots=encode(spec.slots),
            account_keys=await _account_keys(change, call, spec.accounts),
            lost_after=timedelta(seconds=spec.lost_after),
        )
        if changed:
            await hosts.extend_patience(change, row)
            await redefinition.reconsider(change, call.tenant.id)
    return machines.show(call, row)


async def _account_keys(change: Change, call: Call, names: list[str]) -> list[str]:
    wanted = {name_key(name): name for name in names}
    if unknown := await change.db.fetchval(
        "SELECT unnest($2::text[]) EXCEPT SELECT name_key FROM account WHERE tenant_id = $1",
        *(call.tenant.id, list(wanted)),
    ):
        missing = await accounts.missing(change.db, call.tenant.id, WHOLE_TENANT, wanted[unknown])
        raise InvalidError("unknown_account", missing.detail)
    return list(wanted)


@routes.delete("/machines/{name}")
async def delete_machine(call: TenantAdmin, name: Name) -> None:
    """Pending jobs that need it are stopped, and its running jobs carry on."""
    row = await machines.find(call.service.db, call, name)
    await redefinition.refuse_if_triggers_use(call, "machine", row)
    async with call.service.change() as change:
        await lock_definitions(change, call.tenant.id)
        row = await machines.delete(change, call, name)
        await redefinition.reconsider(change, call.tenant.id)
        await hosts.dismiss(change, row)
