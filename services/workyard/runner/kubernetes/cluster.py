"""A namespace as a pool of robots. Its Jobs outlive the runner, and the next one finds them."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from workyard.contracts.errors import ForbiddenError
from workyard.contracts.runners import Assignment
from workyard.runner.execution import Controls, JobError, Outcome, Run, Ticket
from workyard.runner.job_log import JobLog
from workyard.runner.kubernetes.api import Api, Object, RefusedError
from workyard.runner.kubernetes.following import Follower
from workyard.runner.kubernetes.objects import PREFIX, RUNNER_LABEL, Origin, objects_for, ticket_of

log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    namespace: str
    image: str
    kubeconfig: Path | None
    start_seconds: float


class Cluster:
    def __init__(
        self, api: Api, origin: Origin, identify: Callable[[], Awaitable[str]], start_seconds: float
    ) -> None:
        self._api = api
        self._origin = origin
        self._identify = identify
        self._label = ""
        self._start_seconds = start_seconds
        self._names: dict[int, str] = {}
        self._starting: set[asyncio.Task[Object]] = set()

    async def left_behind(self) -> list[tuple[Ticket, Run]]:
        # Runners that share a namespace must never take each other's Jobs for their own.
        self._label = await self._identify()
        selector = f"{RUNNER_LABEL}={self._label}"
        try:
            jobs = (await self._api.call("GET", "jobs", labelSelector=selector))["items"]
        except RefusedError as error:
            raise ForbiddenError("cluster_forbidden", str(error)) from None
        self._names = {ticket_of(job).id: job["metadata"]["name"] for job in jobs}
        return [(ticket_of(job), partial(self._run, partial(_resumed, job))) for job in jobs]

    async def execute(self, assignment: Assignment, controls: Controls, log: JobLog) -> Outcome:
        starting = asyncio.create_task(self._start(assignment), name=f"start-{assignment.id}")
        self._starting.add(starting)
        starting.add_done_callback(self._starting.discard)
        return await self._run(lambda: starting, controls, log)

    async def finish_starts(self) -> None:
        await asyncio.gather(*self._starting, return_exceptions=True)

    async def remove(self, job_id: int) -> None:
        if name := self._names.pop(job_id, None):
            try:
                await self._api.call("DELETE", f"jobs/{name}", propagationPolicy="Background")
            except RefusedError as error:  # One Job that stays must not end the others' runner.
                log.warning("kubernetes.job_left", job_id=job_id, detail=str(error))

    async def _start(self, assignment: Assignment) -> Object:
        # Ids repeat after a restore from a backup.
        name = f"{PREFIX}{assignment.id}-{secrets.token_hex(4)}"
        draft, owned = objects_for(name, self._label, assignment, self._origin)
        job: Object = await self._api.create("jobs", draft)
        self._names[assignment.id] = name
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name}
        for secret in owned:
            secret["metadata"]["ownerReferences"] = [owner | {"uid": job["metadata"]["uid"]}]
            await self._api.create("secrets", secret)
        await self._api.call("PATCH", f"jobs/{name}", {"spec": {"suspend": False}})
        return job

    async def _run(
        self, find: Callable[[], Awaitable[Object]], controls: Controls, log: JobLog
    ) -> Outcome:
        try:
            follower = Follower(self._api, await find(), controls, log)
            return await follower.outcome(self._start_seconds)
        except* JobError as errors:
            reason = str(errors.exceptions[0])
        return Outcome("faulted", reason)


async def _resumed(job: Object) -> Object:
    if job["spec"]["suspend"]:
        raise JobError("Its runner was restarted before it had started it.")
    return job
