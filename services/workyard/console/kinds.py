"""The definitions that the console edits, each with the fields of its form."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from workyard.console import job_fields
from workyard.console.forms import Field
from workyard.console.job_fields import ARGUMENTS, DESCRIPTION
from workyard.contracts.calendars import CalendarSpec
from workyard.contracts.directory import FolderSpec, UserSpec
from workyard.contracts.jobs import AccountSpec, MachineSpec, ProcessSpec
from workyard.contracts.queues import QueueSpec
from workyard.contracts.triggers import QueueTriggerSpec, TimeTriggerSpec


@dataclass(frozen=True)
class Kind:
    segment: str
    """Of its paths, in the API and in the console."""
    noun: str
    spec: type[BaseModel]
    fields: Sequence[Field]
    has_own_page: bool = False


FOLDERS = Field("folders", "Folders", "lines", "One a line. Empty: every folder")

_QUEUE = (
    DESCRIPTION,
    Field("reviewer", "Default reviewer", "choice", "Gets its failed items", source="/users"),
    Field("max_retries", "Automatic retries", "number", "For application failures"),
    Field("unique_reference", "Each item needs a reference of its own", "flag"),
    Field("retry_delay", "Delay before a retry", "duration", heading="Retries and abandoning"),
    Field("retry_backoff", "Growth of the delay", "number", "2 doubles it each time"),
    Field("abandon_after", "Abandon after", "duration", "Without a sign of life"),
    Field("retry_abandoned", "Retry abandoned items", "flag", "Their work may have had effects"),
    Field("sla", "SLA", "duration", "From arrival to deadline", heading="Deadlines and retention"),
    Field("sla_risk", "At risk after", "duration"),
    Field("retention", "Keep final items for", "duration", "Empty: for ever"),
    Field("payload_schema", "Payload schema", "json", heading="JSON Schemas"),
    Field("output_schema", "Output schema", "json"),
)
_PROCESS = (
    DESCRIPTION,
    Field("cwd", "Working directory"),
    Field("command", "Command", "json", 'A list: ["python", "book.py"]', required=True),
    Field("runtime", "Runtime"),
    Field("priority", "Priority", "number", "1 to 100"),
    Field("env", "Environment", "json", 'For a password: {"NAME": {"from_host": "NAME"}}'),
    ARGUMENTS,
    Field("image", "Image", "text", "Empty: Workyard's own", heading="Kubernetes"),
    Field("resources", "Resources", "json", '{"requests": {"cpu": "500m"}, "limits": {}}'),
)
_MACHINE = (
    Field("slots", "Slots on each host", "json", "By runtime"),
    Field("accounts", "Accounts", "lines", "One a line. Empty: limited by slots alone"),
    FOLDERS,
    Field("lost_after", "Lost after", "duration", "Of a runner's silence"),
)
_CALENDAR = (
    DESCRIPTION,
    Field("time_zone", "Time zone", "zone", "Empty: it follows the tenant's"),
    Field("holidays", "Public holidays", "text", "A country or a region, such as FR or DE-BY"),
    Field("weekdays_off", "Weekdays off", "lines", "One a line, such as saturday"),
    Field("working_hours", "Working hours", "lines", "Such as 08:00-18:00. Empty: all day"),
)

KINDS = (
    Kind("queues", "queue", QueueSpec, _QUEUE),
    Kind("time-triggers", "time trigger", TimeTriggerSpec, job_fields.TIME_TRIGGER, True),
    Kind("queue-triggers", "queue trigger", QueueTriggerSpec, job_fields.QUEUE_TRIGGER, True),
    Kind("processes", "process", ProcessSpec, _PROCESS),
    Kind("machines", "machine", MachineSpec, _MACHINE),
    Kind("accounts", "account", AccountSpec, (Field("os_user", "Operating system user"), FOLDERS)),
    Kind("calendars", "calendar", CalendarSpec, _CALENDAR, True),
    Kind("users", "user", UserSpec, (DESCRIPTION,)),
    Kind("folders", "folder", FolderSpec, (DESCRIPTION,)),
)
