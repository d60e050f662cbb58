"""What a runner and job-allocator say to each other."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from workyard.contracts import limits
from workyard.contracts.jobs import FinalState, FromHost, FromSecret, Resources, Wait
from workyard.contracts.models import Arguments, Id, Model, Name, Note, Output, RequestId

LONGEST_RETRY_SECONDS = 1.0
"""How long a runner may take to notice that an outage has ended."""


class HeldJob(Model):
    id: Id
    state: Literal["running", "stopping", "terminating"]
    """The last order that the runner got for it."""


class Poll(Model):
    """Body of `POST /machines/{machine}/poll`. A runner has one poll open at a time."""

    host: Name
    connection: RequestId
    """New at each start of a runner."""
    account: Name | None = None
    jobs: list[HeldJob] = Field([], max_length=limits.JOBS_PER_LAUNCH)
    """Every job that was received and whose end has not been acknowledged."""
    draining: bool = False
    wait: Wait = 0


class Assignment(Model):
    id: int
    process: str
    folder: str
    command: list[str]
    cwd: str | None
    env: dict[str, str | FromHost | FromSecret]
    image: str | None = None
    resources: Resources | None = None
    uipath_variables: bool = False
    os_user: str | None
    arguments: Arguments
    key: str
    queue: str | None
    trigger: str | None
    scheduled_at: datetime | None
    traceparent: str


class Orders(Model):
    """The reply to a poll. It comes as soon as one of these lists has an entry."""

    start: list[Assignment] = []
    stop: list[int] = []
    kill: list[int] = []


class LogChunk(Model):
    """Body of `POST /jobs/{id}/log`. Repeating one changes nothing."""

    connection: RequestId
    offset: int = Field(ge=0, le=2 * limits.JOB_LOG_BYTES)
    """How many characters came before it."""
    text: str = Field(min_length=1, max_length=limits.MIB)


class JobOutput(Model):
    """Body of `PUT /jobs/{id}/output`."""

    output: Output


class JobEnd(Model):
    """Body of `POST /jobs/{id}/finish`. Repeating one changes nothing."""

    connection: RequestId
    state: FinalState
    exit_code: Annotated[int, Field(ge=-(2**32), le=2**32)] | None = None
    reason: Note | None = None
    output: Output
