"""Users: the names that keys, reviews and audit entries carry."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query

from workyard.contracts.directory import User, UserSpec
from workyard.contracts.errors import UnavailableError
from workyard.contracts.internal import Thing
from workyard.contracts.models import ListQuery, Name, Page
from workyard.kit import uses
from workyard.kit.access import TenantAdmin, TenantViewer
from workyard.kit.definitions import Definitions
from workyard.kit.routing import api_router
from workyard.tenancy import key_records

routes = api_router("Users")
users = Definitions("user", User)


@routes.get("/users")
async def list_users(call: TenantViewer, query: Annotated[ListQuery, Query()]) -> Page[User]:
    return await users.page(call, query)


@routes.get("/users/{name}")
async def get_user(call: TenantViewer, name: Name) -> User:
    return await users.get(call, name)


@routes.put("/users/{name}")
async def put_user(call: TenantAdmin, name: Name, spec: UserSpec) -> User:
    async with call.service.change() as change:
        row, _ = await users.save(change, call, name, spec)
    return users.show(call, row)


@routes.delete("/users/{name}")
async def delete_user(call: TenantAdmin, name: Name) -> None:
    """Revokes all the user's keys. A queue's default reviewer cannot be deleted."""
    name = (await users.find(call.service.db, call, name))["name"]
    thing = Thing(kind="user", tenant_id=call.tenant.id, name=name)
    with suppress(UnavailableError):  # Ending someone's access must not wait for item-state.
        await uses.refuse_if_used(call.service, thing, ["item-state"])
    async with call.service.change() as change:
        user = await users.delete(change, call, name)
        for key in await change.db.fetch(
            "SELECT * FROM key WHERE tenant_id = $1 AND user_key = $2 AND NOT revoked FOR UPDATE",
            call.tenant.id,
            user["name_key"],
        ):
            await key_records.revoke(change, call, key)
    await call.refresh()
