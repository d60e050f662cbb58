"""Tenants, folders, settings, users and keys."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from workyard.contracts.jobs import Folders, Strategy
from workyard.contracts.models import Model, Name, Period, TimeZone
from workyard.contracts.values import MINUTE, name_key

Role = Literal["admin", "operator", "reviewer", "viewer", "producer", "worker", "runner"]
TenantName = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,40}$")]


class Settings(Model):
    time_zone: TimeZone = Field("UTC", description="Left out: the deployment's")
    job_count_strategy: Strategy = "per_process"
    queue_recheck_interval: Period = 30.0 * MINUTE
    misfire_grace: Period = 10.0


class Folder(Model):
    id: int
    name: str


class TenantEntry(Model):
    id: int
    name: str
    folders: list[Folder]
    settings: Settings

    @cached_property
    def _folders_by_key(self) -> dict[str, Folder]:
        return {name_key(folder.name): folder for folder in self.folders}

    @cached_property
    def folder_names(self) -> dict[int, str]:
        return {folder.id: folder.name for folder in self.folders}

    def folder_named(self, name: str) -> Folder | None:
        return self._folders_by_key.get(name_key(name))


class Snapshot(Model):
    """What every service needs to know of tenancy, and keeps a copy of."""

    version: str
    tenants: list[TenantEntry]
    revoked_keys: frozenset[int]


class KeyRequest(Model):
    user: Name
    role: Role
    folders: Folders = None


class Key(Model):
    id: int
    user: str
    role: Role
    folders: list[str] | None
    created_at: datetime


class NewKey(Key):
    key: str = Field(description="Shown only now")
