"""Tenants, folders, settings, users and keys."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from workyard.contracts.jobs import Folders, Strategy
from workyard.contracts.models import (
    Defined,
    Duration,
    ListQuery,
    Model,
    Name,
    NameFilter,
    Period,
    Text,
    Time,
    TimeZone,
)
from workyard.contracts.values import DAY, MINUTE, name_key

Role = Literal["admin", "operator", "reviewer", "viewer", "producer", "worker", "runner"]
TenantName = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,40}$")]


class Settings(Model):
    time_zone: TimeZone = Field("UTC", description="Left out: the deployment's")
    job_count_strategy: Strategy = "per_process"
    disable_after_failed_launches: int = Field(10, ge=1, le=10**6)
    disable_when_failing_for: Duration = float(DAY)
    queue_recheck_interval: Period = 30.0 * MINUTE
    misfire_grace: Period = 10.0
    history_retention: Period = 90.0 * DAY


class Tenant(Model):
    id: int
    name: str
    created_at: datetime


class FolderSpec(Model):
    description: Text = ""


class Folder(FolderSpec, Defined):
    pass


class UserSpec(Model):
    description: Text = Field("", description="A full name, a team or a purpose")


class User(UserSpec, Defined):
    pass


class KeyRequest(Model):
    user: Name
    role: Role
    folders: Folders = None
    description: Text = ""
    expires_at: Time | None = None
    expires_in: Period | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.expires_at and self.expires_in:
            raise ValueError("give expires_at or expires_in, not both")
        if self.folders == []:
            raise ValueError("folders cannot be empty: leave it out to allow every folder")
        return self


class KeyChange(Model):
    expires_at: Time


class Key(Model):
    id: int
    user: str
    role: Role
    folders: list[str] | None
    description: str
    state: Literal["active", "expired", "revoked"]
    created_at: datetime
    expires_at: datetime | None
    signed_with: Literal["current_secret", "other_secret"]


class NewKey(Key):
    key: str = Field(description="Shown only now")


class KeyQuery(ListQuery):
    user: NameFilter = None
    role: Role | None = None


class Identity(Model):
    """What the caller's own key says."""

    tenant: str
    user: str
    role: Role
    folders: list[str]
    folder_ids: list[int] = Field(description="In the order of `folders`")
    whole_tenant: bool


class FolderEntry(Model):
    id: int
    name: str


class TenantEntry(Model):
    id: int
    name: str
    folders: list[FolderEntry]
    users: list[str]
    settings: Settings

    @cached_property
    def _folders_by_key(self) -> dict[str, FolderEntry]:
        return {name_key(folder.name): folder for folder in self.folders}

    @cached_property
    def _users_by_key(self) -> dict[str, str]:
        return {name_key(user): user for user in self.users}

    @cached_property
    def folder_names(self) -> dict[int, str]:
        return {folder.id: folder.name for folder in self.folders}

    def folder_named(self, name: str) -> FolderEntry | None:
        return self._folders_by_key.get(name_key(name))

    def user_named(self, name: str) -> str | None:
        return self._users_by_key.get(name_key(name))


class Snapshot(Model):
    """What every service needs to know of tenancy, and keeps a copy of."""

    version: str
    tenants: list[TenantEntry]
    key_ends: dict[int, float]
    """When keys stop working, in Unix time. A revoked key has 0."""
