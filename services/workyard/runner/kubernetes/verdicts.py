"""What a pod's status says about its job."""

from workyard.runner.execution import Outcome, outcome_of_exit
from workyard.runner.kubernetes.api import Object
from workyard.runner.kubernetes.objects import COURIER, PROGRAM

_NO_IMAGE = frozenset({"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"})
_NO_CONTAINER = frozenset({"CreateContainerConfigError", "CreateContainerError"})
_NODE_IS_LOST = "DeletionByTaintManager"


def _state(pod: Object, container: str) -> Object:
    status = pod.get("status", {})
    statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return next((each["state"] for each in statuses if each["name"] == container), {})


def _condition(pod: Object, kind: str, status: str) -> Object:
    conditions = pod.get("status", {}).get("conditions", ())
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), {})


def _said(source: Object) -> str:
    return ": ".join(source[part].strip() for part in ("reason", "message") if source.get(part))


def has_started(pod: Object) -> bool:
    return bool(_state(pod, PROGRAM).keys() & {"running", "terminated"})


def why_not_started(pod: Object) -> str:
    if not pod:
        return "Kubernetes made no pod. Look for a quota or a policy in the namespace's events."
    waits = (_state(pod, name).get("waiting", {}) for name in (COURIER, PROGRAM))
    return _said(_condition(pod, "PodScheduled", "False")) or " ".join(map(_said, waits)).strip()


def verdict(pod: Object, *, is_gone: bool, was_stopped: bool) -> Outcome | None:
    """None while the job may still run."""
    for container in (COURIER, PROGRAM):
        waiting = _state(pod, container).get("waiting", {})
        if waiting.get("reason") in _NO_IMAGE:
            return Outcome("faulted", f"Its image cannot be pulled. {_said(waiting)}")
        if waiting.get("reason") in _NO_CONTAINER:
            return Outcome("faulted", f"Its container cannot be made. {_said(waiting)}")
    status = pod.get("status", {})
    disruption = _condition(pod, "DisruptionTarget", "True")
    if disruption.get("reason") == _NODE_IS_LOST:
        return Outcome("faulted", f"Its pod was evicted from a lost node. {_said(disruption)}")
    if not is_gone and status.get("phase") not in ("Succeeded", "Failed"):
        return None

    end = _state(pod, PROGRAM).get("terminated", {})
    exit_code = end.get("exitCode")
    # Even after exit code 0: a program that obeys the SIGTERM has left its work undone.
    if status.get("reason") or disruption:
        why = _said(status) if status.get("reason") else _said(disruption)
        return Outcome("faulted", f"Its pod was evicted. {why}", exit_code)
    if end.get("reason") == "OOMKilled":
        reason = "It ran out of memory (OOMKilled). Raise its process's resources.limits.memory."
        return Outcome("faulted", reason, exit_code)
    if end.get("reason") == "StartError":
        return Outcome("faulted", f"Its program could not be started. {_said(end)}")
    if exit_code is None and was_stopped:
        return Outcome("stopped", "It was asked to stop, and its pod is gone.")
    if exit_code is None or (pod["metadata"].get("deletionTimestamp") and not was_stopped):
        return Outcome("faulted", "Its pod was deleted.", exit_code)
    courier = _state(pod, COURIER).get("terminated", {})
    if exit_code == 0 and courier.get("exitCode"):
        why = courier.get("message", "").strip() or _said(courier)
        return Outcome("faulted", f"Its output did not reach Workyard. {why}", exit_code)
    return outcome_of_exit(exit_code, was_stopped=was_stopped)
