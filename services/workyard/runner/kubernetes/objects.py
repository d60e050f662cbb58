"""The Kubernetes objects of one job: a Job, and the Secrets that it owns."""

import json
from base64 import b64encode
from pathlib import PurePosixPath
from typing import NamedTuple

from workyard.contracts.jobs import FromSecret
from workyard.contracts.runners import Assignment
from workyard.runner.execution import JobError, Ticket
from workyard.runner.kubernetes.api import Object
from workyard.runner.variables import about_the_job, from_host

PREFIX = "workyard-job-"
RUNNER_LABEL = "workyard/runner"
PROGRAM = "program"
COURIER = "courier"

_TICKET = "workyard/job"
_ARGUMENTS = PurePosixPath("/workyard/arguments/arguments.json")
_SHARED = PurePosixPath("/workyard/shared")
_USER = 10001
# How long an evicted program has to end, and the courier to wait out an outage of Workyard.
_GRACE_SECONDS = 3600
_KEPT_WITHOUT_A_RUNNER_SECONDS = 24 * 3600
_RESTRICTED = frozendict(allowPrivilegeEscalation=False, capabilities={"drop": ["ALL"]})


class Origin(NamedTuple):
    """What a runner's Jobs have in common."""

    url: str
    image: str
    runner_key: str


def ticket_of(job: Object) -> Ticket:
    return Ticket(**json.loads(job["metadata"]["annotations"][_TICKET]))


def _verbatim(text: str) -> str:
    """Kubernetes would replace `$(NAME)` by a variable's value."""
    return text.replace("$", "$$")


def _variables(name: str, assignment: Assignment, origin: Origin) -> tuple[list[Object], Object]:
    """Workyard's variables and the process's, and the values that only a Secret may hold."""
    own = about_the_job(
        assignment, origin.url, _ARGUMENTS, _SHARED / "output.json", _SHARED / "stop"
    )
    variables = []
    hidden: dict[str, str] = {}
    for variable, value in ({"PYTHONUNBUFFERED": "1"} | assignment.env | own).items():
        if isinstance(value, FromSecret):
            if value.secret.startswith(PREFIX):
                raise JobError(f"The Secret {value.secret} belongs to another job.")
            source = {"name": value.secret, "key": value.key}
        else:
            source = {"name": f"{name}-variables", "key": str(len(hidden))}
            text = value if isinstance(value, str) else from_host(value, origin.runner_key)
            hidden[source["key"]] = text
        variables.append({"name": variable, "valueFrom": {"secretKeyRef": source}})
    return variables, hidden


def _secret(name: str, values: dict[str, bytes]) -> Object:
    data = {key: b64encode(value).decode() for key, value in values.items()}
    return {"metadata": {"name": name}, "immutable": True, "data": data}


def _courier(origin: Origin, variables: list[Object]) -> Object:
    """A sidecar, so that a job's image needs nothing of Workyard."""
    ready = _SHARED / "courier-ready"
    return {
        "name": COURIER,
        "image": origin.image,
        "restartPolicy": "Always",
        "command": ["python", "-m", "workyard.runner.kubernetes.courier", str(ready)],
        "env": [each for each in variables if each["name"].startswith("WORKYARD_")],
        "startupProbe": {
            "exec": {"command": ["test", "-e", str(ready)]},
            "periodSeconds": 1,
            "failureThreshold": 120,
        },
        # A sidecar's hook runs when the pod is deleted, and its SIGTERM comes after the program.
        "lifecycle": {"preStop": {"exec": {"command": ["touch", str(_SHARED / "stop")]}}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
        "securityContext": dict(_RESTRICTED),
        "volumeMounts": [{"name": "shared", "mountPath": str(_SHARED)}],
    }


def objects_for(
    name: str, label: str, assignment: Assignment, origin: Origin
) -> tuple[Object, list[Object]]:
    """The Job is suspended: it must exist to own its Secrets, and they must exist to run it."""
    if assignment.os_user:
        raise JobError("Its account has an os_user, which a Kubernetes runner cannot become.")
    variables, hidden = _variables(name, assignment, origin)
    program = {
        "name": PROGRAM,
        "image": assignment.image or origin.image,
        "command": [_verbatim(word) for word in assignment.command],
        "workingDir": assignment.cwd or "",
        "env": variables,
        "resources": assignment.resources.model_dump() if assignment.resources else {},
        "securityContext": dict(_RESTRICTED),
        "volumeMounts": [
            {"name": "arguments", "mountPath": str(_ARGUMENTS.parent), "readOnly": True},
            {"name": "shared", "mountPath": str(_SHARED)},
        ],
    }
    pod = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "initContainers": [_courier(origin, variables)],
        "containers": [program],
        "volumes": [
            {"name": "arguments", "secret": {"secretName": f"{name}-arguments"}},
            {"name": "shared", "emptyDir": {}},
        ],
    }
    labels = {RUNNER_LABEL: label, "workyard/job-id": str(assignment.id)}
    ticket = json.dumps(Ticket.of(assignment)._asdict())
    job = {
        "metadata": {"name": name, "labels": labels, "annotations": {_TICKET: ticket}},
        "spec": {
            "suspend": True,
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "ttlSecondsAfterFinished": _KEPT_WITHOUT_A_RUNNER_SECONDS,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
    # Two Secrets, since arguments alone can fill one.
    return job, [
        _secret(f"{name}-variables", {key: text.encode() for key, text in hidden.items()}),
        _secret(f"{name}-arguments", {_ARGUMENTS.name: bytes(assignment.arguments)}),
    ]
