"""A manifest: definitions as one document. Each value is the body of its `PUT` call."""

from pydantic import Field

from workyard.contracts.calendars import CalendarSpec
from workyard.contracts.directory import Settings
from workyard.contracts.jobs import AccountSpec, MachineSpec, ProcessSpec
from workyard.contracts.models import FolderName, Model, Name
from workyard.contracts.queues import QueueSpec
from workyard.contracts.triggers import QueueTriggerSpec, TimeTriggerSpec
from workyard.contracts.webhooks import WebhookSpec


class Manifest(Model):
    folder: FolderName | None = Field(None, description="Made if it does not exist")
    settings: Settings | None = Field(None, description="Those left out keep their value")
    calendars: dict[Name, CalendarSpec] = {}
    accounts: dict[Name, AccountSpec] = {}
    machines: dict[Name, MachineSpec] = {}
    webhooks: dict[Name, WebhookSpec] = {}
    queues: dict[Name, QueueSpec] = {}
    processes: dict[Name, ProcessSpec] = {}
    time_triggers: dict[Name, TimeTriggerSpec] = {}
    queue_triggers: dict[Name, QueueTriggerSpec] = {}
