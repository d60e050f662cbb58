"""Who is calling, and whether they may."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, get_args

from fastapi import Depends, Request

from workyard.contracts.directory import FolderEntry, Role, TenantEntry
from workyard.contracts.errors import (
    ForbiddenError,
    UnauthorizedError,
    UnavailableError,
    did_you_mean,
    not_found,
)
from workyard.contracts.values import DEFAULT
from workyard.kit.changes import About
from workyard.kit.keys import AnyRole, Caller
from workyard.kit.service import Service
from workyard.kit.tracing import valid_traceparent

_MIGRATING_SECONDS = 3

type Admit = Callable[[Service, Caller], Awaitable[None]]


@dataclass
class Call:
    service: Service
    request: Request
    caller: Caller
    tenant: TenantEntry

    @cached_property
    def folder(self) -> FolderEntry:
        return self.folder_named(self.request.query_params.get("folder", DEFAULT))

    def folder_named(self, name: str) -> FolderEntry:
        folder = self.tenant.folder_named(name)
        if folder and self.reaches(folder.id):
            return folder
        known = [each.name for each in self.tenant.folders if self.reaches(each.id)]
        if self.caller.folder_ids is None:
            raise not_found("folder", name, did_you_mean(name, known))
        detail = f"This key is not for folder {name!r}. It is for: {', '.join(known)}."
        raise ForbiddenError("folder_forbidden", detail)

    def reaches(self, folder_id: int) -> bool:
        return self.caller.folder_ids is None or folder_id in self.caller.folder_ids

    @cached_property
    def folder_ids(self) -> list[int]:
        """Every folder that the key reaches."""
        return [folder.id for folder in self.tenant.folders if self.reaches(folder.id)]

    @property
    def folders_asked_for(self) -> list[int] | None:
        """For a list that spans folders unless one is named. None: the whole tenant."""
        if "folder" in self.request.query_params:
            return [self.folder.id]
        return None if self.caller.folder_ids is None else list(self.caller.folder_ids)

    async def folder_name(self, folder_id: int) -> str:
        """For something found by id, whose folder may be newer than this replica's directory."""
        return await self.service.directory.folder_name(self.tenant.id, folder_id) or ""

    @cached_property
    def traceparent(self) -> str | None:
        return valid_traceparent(self.request.headers.get("traceparent"))

    def about(self, subject: str, folder_id: int | None = None) -> About:
        folder_id = self.folder.id if folder_id is None else folder_id
        return About(self.tenant.id, folder_id, subject, self.traceparent)

    async def refresh(self) -> None:
        """Catch up with folders and settings that were changed a moment ago."""
        await self.service.directory.refresh()
        self.tenant = self.service.directory.tenants[self.tenant.id]


def end_of(service: Service, caller: Caller) -> float:
    """When the key stops working, in Unix time."""
    return service.directory.key_ends.get(caller.key_id or 0, caller.expires or math.inf)


def check_still_valid(service: Service, caller: Caller) -> None:
    end = end_of(service, caller)
    if end == 0:
        raise UnauthorizedError("key_revoked", "This key has been revoked. Ask for a new one.")
    if end <= time.time():
        raise UnauthorizedError("key_expired", "This key has expired. Ask for a new one.")


def _identify(service: Service, request: Request, roles: tuple[AnyRole, ...]) -> Caller:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise UnauthorizedError("key_missing", "Send a key, as `Authorization: Bearer KEY`.")
    caller = service.signer.read(key.strip())
    check_still_valid(service, caller)
    if caller.role not in roles:
        allowed = ", ".join(role for role in roles if role != "installer") or "WORKYARD_SECRET"
        detail = f"A key with role {caller.role} cannot do this. It takes: {allowed}."
        raise ForbiddenError("role_forbidden", detail)
    return caller


def _starting(service: Service) -> UnavailableError:
    return UnavailableError("starting", f"{service.name} is starting. Try again shortly.")


async def _tenant_of(service: Service, caller: Caller) -> TenantEntry:
    if caller.tenant is None:
        return await service.directory.tenant(caller.tenant_id)
    await service.directory.refresh()
    by_name = {tenant.name: tenant for tenant in service.directory.tenants.values()}
    if caller.tenant not in by_name:
        raise not_found("tenant", caller.tenant, " Make it with `workyard tenants create`.")
    return by_name[caller.tenant]


@dataclass(frozen=True)
class Guard:
    roles: tuple[AnyRole, ...]
    whole_tenant: bool
    in_folder: bool

    def identify(self, request: Request) -> Caller:
        """The checks that need neither the body nor the database."""
        service: Service = request.app.state.service
        if not service.ready.is_set():
            raise _starting(service)
        caller = _identify(service, request, self.roles)
        if self.whole_tenant and caller.folder_ids is not None:
            detail = "This concerns the whole tenant, and the key is for some folders only."
            raise ForbiddenError("folder_forbidden", detail)
        return caller

    async def __call__(self, request: Request) -> Call:
        service: Service = request.app.state.service
        caller: Caller = request.scope["caller"]
        if admit := request.app.state.admit:
            await admit(service, caller)
        call = Call(service, request, caller, await _tenant_of(service, caller))
        if (folder := request.query_params.get("folder")) and not call.tenant.folder_named(folder):
            await call.refresh()
        return call


def allow(*roles: AnyRole, whole_tenant: bool = False, in_folder: bool = True) -> Any:
    """`whole_tenant` refuses keys for some folders. Without `in_folder` there is no `?folder=`."""
    return Depends(Guard(roles, whole_tenant, in_folder and not whole_tenant))


def identify_peer(request: Request) -> Caller:
    return _identify(request.app.state.service, request, ("service",))


async def _peer(request: Request) -> Service:
    service: Service = request.app.state.service
    try:
        # Services that start together should not report one another as an outage.
        await asyncio.wait_for(service.migrated.wait(), _MIGRATING_SECONDS)
    except TimeoutError:
        raise _starting(service) from None
    return service


Admin = Annotated[Call, allow("admin")]
TenantAdmin = Annotated[Call, allow("admin", whole_tenant=True)]
Operator = Annotated[Call, allow("admin", "operator")]
Viewer = Annotated[Call, allow("admin", "operator", "reviewer", "viewer")]
TenantViewer = Annotated[Call, allow("admin", "operator", "reviewer", "viewer", in_folder=False)]
Anyone = Annotated[Call, allow(*get_args(Role), in_folder=False)]
AskedByPeer = Annotated[Service, Depends(_peer)]
