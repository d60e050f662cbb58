"""Folders, which hold queues, processes, triggers and jobs."""

from typing import Annotated

from fastapi import Query

from workyard.contracts.directory import Folder, FolderSpec
from workyard.contracts.errors import ConflictError
from workyard.contracts.internal import Thing
from workyard.contracts.models import FolderName, ListQuery, Page
from workyard.contracts.values import DEFAULT
from workyard.kit import uses
from workyard.kit.access import TenantAdmin, TenantViewer
from workyard.kit.definitions import Definitions
from workyard.kit.routing import api_router

routes = api_router("Folders")
folders = Definitions("folder", Folder)


@routes.get("/folders")
async def list_folders(call: TenantViewer, query: Annotated[ListQuery, Query()]) -> Page[Folder]:
    """The folders that the key reaches."""
    allowed = call.caller.folder_ids
    return await folders.page(call, query, id=None if allowed is None else list(allowed))


@routes.get("/folders/{name:path}")
async def get_folder(call: TenantViewer, name: FolderName) -> Folder:
    await call.refresh()
    return await folders.get(call, call.folder_named(name).name)


@routes.put("/folders/{name:path}")
async def put_folder(call: TenantAdmin, name: FolderName, spec: FolderSpec) -> Folder:
    async with call.service.change() as change:
        row, _ = await folders.save(change, call, name, spec)
    return folders.show(call, row)


@routes.delete("/folders/{name:path}")
async def delete_folder(call: TenantAdmin, name: FolderName) -> None:
    """Only an empty folder can be deleted."""
    row = await folders.find(call.service.db, call, name)
    if row["name_key"] == DEFAULT:
        raise ConflictError("folder_is_default", "The folder 'default' cannot be deleted.")
    thing = Thing(kind="folder", tenant_id=call.tenant.id, folder_id=row["id"], name=row["name"])
    holders = ("item-state", "job-allocator", *uses.TRIGGER_SERVICES)
    await uses.refuse_if_used(call.service, thing, holders)
    async with call.service.change() as change:
        await folders.delete(change, call, name)
    await call.refresh()
