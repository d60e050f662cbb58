"""Tenants. Only a holder of the deployment's secret sees more than its own."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from workyard.contracts.directory import Identity, Tenant, TenantName
from workyard.contracts.models import ListQuery, Page
from workyard.kit import listing
from workyard.kit.access import Anyone, Call, allow
from workyard.kit.changes import WHOLE_TENANT, About
from workyard.kit.filtering import columns
from workyard.kit.routing import api_router

routes = api_router("Tenants")

Installer = Annotated[Call, allow("installer", whole_tenant=True)]


@routes.get("/tenants")
async def list_tenants(call: Installer, query: Annotated[ListQuery, Query()]) -> Page[Tenant]:
    select = "SELECT id, name, created_at FROM tenant"
    known = columns(id=int, name=str, created_at=datetime)
    found = await listing.find(call.service.db, select, {}, query, known)
    return found.page(Tenant(**row) for row in found.rows)


@routes.put("/tenants/{name}")
async def put_tenant(call: Installer, name: TenantName) -> Tenant:
    """Make the tenant, with its folder `default`, unless it exists."""
    async with call.service.change() as change:
        created = await change.db.fetchval(
            "INSERT INTO tenant (name) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id", name
        )
        if created:
            about = About(created, WHOLE_TENANT, name, call.traceparent)
            change.audit(about, call.caller.user, "tenant", None, {})
        [row] = await change.db.fetch(
            "SELECT id, name, created_at FROM tenant WHERE name = $1", name
        )
    await call.refresh()
    await call.service.declare_topology([name])
    return Tenant(**row)


@routes.get("/me")
async def read_identity(call: Anyone) -> Identity:
    """Who the key belongs to, and what it reaches."""
    await call.refresh()
    return Identity.model_validate(
        {
            "tenant": call.tenant.name,
            "user": call.caller.user,
            "role": call.caller.role,
            "folders": [call.tenant.folder_names[folder_id] for folder_id in call.folder_ids],
            "folder_ids": call.folder_ids,
            "whole_tenant": call.caller.folder_ids is None,
        }
    )
