"""Alerts and audit entries."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from workyard.contracts.models import ListQuery, Model, NameFilter, Output, Text, Time

Severity = Literal["info", "warning", "error"]


class Alert(Model):
    id: int
    code: str
    severity: Severity
    folder: str | None = Field(description="Null: it concerns the whole tenant")
    subject: str = Field(description="The name of the queue, process, trigger or machine")
    message: str = Field(description="From the latest repeat")
    count: int
    created_at: datetime
    last_seen_at: datetime
    resolved_at: datetime | None
    resolved_by: str | None = Field(description="Null if it is open, or cleared by itself")


class AlertQuery(ListQuery):
    state: Literal["open", "resolved"] | None = None
    code: Text | None = None
    severity: Severity | None = None


class AuditEntry(Model):
    id: int
    time: datetime
    user: str
    action: str
    kind: str
    name: str
    folder: str | None
    before: Output
    after: Output


class AuditQuery(ListQuery):
    user: NameFilter = None
    kind: Text | None = None
    name: NameFilter = None
    since: Time | None = None
    until: Time | None = None
