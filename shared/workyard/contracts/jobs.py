"""Processes, machines, accounts and jobs."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from workyard.contracts import limits
from workyard.contracts.models import (
    Arguments,
    Defined,
    FolderName,
    InFolder,
    ListQuery,
    Model,
    Name,
    NameFilter,
    Output,
    Period,
    RequestId,
    Text,
    Time,
)

JobState = Literal[
    "pending", "running", "stopping", "terminating", "successful", "faulted", "stopped"
]
FinalState = Literal["successful", "faulted", "stopped"]
Strategy = Literal["per_process", "per_trigger", "no_limit"]

JobPriority = Annotated[int, Field(ge=1, le=100)]
JobCount = Annotated[int, Field(ge=1, le=limits.JOBS_PER_LAUNCH)]
Runtime = Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,40}$")]
VariableName = Annotated[str, Field(pattern=r"^[^=\x00]+$")]
Folders = Annotated[list[FolderName] | None, Field(description="Left out: every folder")]
Wait = Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)]

DEFAULT_RUNTIME = "unattended"


def _quantity(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("a quantity is a number, or text such as 500m or 1Gi") from None


Quantity = Annotated[
    Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?([mkMGTPE]|[KMGTPE]i)?$")]
    | Annotated[float, Field(ge=0, allow_inf_nan=False)],
    WrapValidator(_quantity),
]


class FromHost(Model):
    """A value that the runner takes from its own environment, so that Workyard never holds it."""

    from_host: VariableName


class FromSecret(Model):
    """A value that Kubernetes takes from a Secret in the jobs' namespace."""

    secret: Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")]
    key: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,253}$")]


_TEXT = TypeAdapter[str](Text)


def _in_its_form(value: Any) -> Any:
    """Left to the union, a mistake would get one complaint for each form, in pydantic's terms."""
    if isinstance(value, dict):
        form = FromSecret if value.keys() & FromSecret.model_fields.keys() else FromHost
        return form.model_validate(value)
    return value if isinstance(value, FromHost | FromSecret) else _TEXT.validate_python(value)


VariableValue = Annotated[Text | FromHost | FromSecret, BeforeValidator(_in_its_form)]


class Resources(Model):
    """What a job's container asks of Kubernetes, such as `{"cpu": "500m", "memory": "1Gi"}`."""

    requests: dict[Text, Quantity] = {}
    limits: dict[Text, Quantity] = {}


class ProcessSpec(Model):
    description: Text = ""
    command: list[Text] = Field(min_length=1)
    cwd: Text | None = None
    env: dict[VariableName, VariableValue] = {}
    image: Annotated[str, Field(pattern=r"^[!-~]{1,512}$")] | None = Field(
        None, description="Only a Kubernetes runner runs it. Left out there: Workyard's own"
    )
    resources: Resources | None = None
    uipath_variables: bool = Field(False, description="Give its jobs the `UIPATH_*` variables too")
    runtime: Runtime = DEFAULT_RUNTIME
    priority: JobPriority = 45
    arguments: Arguments


class Process(ProcessSpec, InFolder):
    pass


class AccountSpec(Model):
    os_user: Text | None = None
    folders: Folders = None


class Account(AccountSpec, Defined):
    pass


class MachineSpec(Model):
    slots: dict[Runtime, Annotated[int, Field(ge=0, le=1000)]] = {DEFAULT_RUNTIME: 1}
    accounts: list[Name] = []
    folders: Folders = None
    lost_after: Annotated[Period, Field(ge=1)] = 300.0


class Machine(MachineSpec, Defined):
    pass


class Pair(Model):
    account: Name | None = None
    machine: Name | None = None


class Target(Pair):
    pairs: list[Pair] = Field([], max_length=limits.JOBS_PER_LAUNCH)

    @model_validator(mode="after")
    def _one_way_only(self) -> Self:
        if self.pairs and (self.account or self.machine):
            raise ValueError("give either pairs, or an account and a machine")
        return self


class JobOptions(Model):
    """What a direct start and both kinds of trigger can say about their jobs."""

    arguments: Arguments
    target: Target = Field(default_factory=Target)
    priority: JobPriority | None = Field(None, description="Left out: the process's")
    stop_after: Period | None = Field(None, description="Counted from the job's creation")
    kill_after: Period | None = Field(None, description="Counted from the stop")
    alert_pending_after: Period | None = None
    alert_running_after: Period | None = None


class JobStart(JobOptions):
    count: JobCount = 1
    request_id: RequestId | None = None


class JobRestart(Model):
    force: bool = Field(False, description="Also if it was given up but is known to have succeeded")
    request_id: RequestId | None = None


class Job(Model):
    id: int
    folder: str
    process: str
    state: JobState
    reason: str | None = Field(description="What it waits for, or why it was stopped or faulted")
    priority: int
    target: Pair
    restart_of: int | None
    trigger: str | None
    trigger_id: int | None
    scheduled_at: datetime | None
    machine: str | None
    account: str | None
    host: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    exit_code: int | None
    arguments: Arguments
    output: Output


class JobQuery(ListQuery):
    process: NameFilter = None
    trigger: NameFilter = None
    state: JobState | None = None
    since: Time | None = Field(None, description="Created at this time or later")
    until: Time | None = Field(None, description="Created before this time")
    order: Literal["oldest", "newest"] = "oldest"


class JobLog(Model):
    text: str
    next: int = Field(description="Pass it as `offset` to read what follows")
    complete: bool = Field(description="The job has ended, so nothing follows")


class Host(Model):
    id: int
    name: str
    account: str | None
    seen_at: datetime
    running: int
    draining: bool = Field(description="It finishes its jobs and takes no more")
