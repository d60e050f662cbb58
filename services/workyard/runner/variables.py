"""The variables that a job gets wherever it runs."""

import os
from pathlib import PurePath

from workyard.contracts.jobs import FromHost
from workyard.contracts.runners import Assignment
from workyard.contracts.uipath import job_variables
from workyard.runner.execution import JobError

_SECRETS = ("WORKYARD_KEY", "WORKYARD_SECRET", "WORKYARD_DATABASE_URL", "WORKYARD_AMQP_URL")


def from_host(wanted: FromHost, runner_key: str) -> str:
    name = wanted.from_host
    value = os.environ.get(name)
    secrets = {runner_key, *map(os.environ.get, _SECRETS)}
    if name.upper().startswith("WORKYARD_") or (value and value in secrets):
        raise JobError(
            f"The process asks for {name} from the host, but a job never gets "
            "the runner's own WORKYARD_ settings, under any name."
        )
    if value is None:
        raise JobError(
            f"The process asks for {name} from the host, but the runner's environment "
            "has no such variable. Set it and restart the runner."
        )
    return value


def about_the_job(
    assignment: Assignment, url: str, arguments: PurePath, output: PurePath, stop: PurePath
) -> dict[str, str]:
    facts = {
        "WORKYARD_URL": url,
        "WORKYARD_KEY": assignment.key,
        "WORKYARD_JOB_ID": assignment.id,
        "WORKYARD_FOLDER": assignment.folder,
        "WORKYARD_QUEUE": assignment.queue,
        "WORKYARD_TRIGGER": assignment.trigger,
        "WORKYARD_SCHEDULED_AT": assignment.scheduled_at
        and assignment.scheduled_at.isoformat().replace("+00:00", "Z"),
        "WORKYARD_ARGUMENTS_FILE": arguments,
        "WORKYARD_OUTPUT_FILE": output,
        "WORKYARD_STOP_FILE": stop,
        "TRACEPARENT": assignment.traceparent,
    }
    if assignment.uipath_variables:
        facts |= job_variables(url, assignment.key, assignment.folder, assignment.id)
    return {name: str(value) for name, value in facts.items() if value is not None}
