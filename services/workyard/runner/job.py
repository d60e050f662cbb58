"""One job, from its receipt until the server has acknowledged its end."""

import asyncio
import copy

import structlog

from workyard.contracts.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from workyard.contracts.runners import HeldJob
from workyard.runner.allocator import Allocator
from workyard.runner.execution import Controls, Outcome, Run, Ticket
from workyard.runner.job_log import JobLog

log = structlog.get_logger()

_GIVEN_UP = (ConflictError, NotFoundError)
_UNACCEPTABLE = (InvalidError, TooLargeError)


class Job:
    def __init__(
        self, ticket: Ticket, allocator: Allocator, execute: Run, *, is_new: bool = True
    ) -> None:
        self._ticket = ticket
        self._allocator = allocator
        self._execute = execute
        self._is_new = is_new
        self._controls = Controls()
        self._kill_reason: str | None = None
        self._log = log.bind(
            job_id=ticket.id,
            folder=ticket.folder,
            process=ticket.process,
            trace_id=ticket.traceparent.split("-")[1],
        )

    def as_held(self) -> HeldJob:
        if self._controls.kill.is_set():
            return HeldJob(id=self._ticket.id, state="terminating")
        stopping = self._controls.stop.is_set()
        return HeldJob(id=self._ticket.id, state="stopping" if stopping else "running")

    def stop(self) -> None:
        self._controls.stop.set()

    def kill(self, reason: str | None = None) -> None:
        if not self._controls.kill.is_set():
            self._kill_reason = reason
            self._controls.kill.set()

    async def run(self) -> None:
        output = JobLog()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send_log(output), name=f"job-{self._ticket.id}-log")
            outcome = await self._outcome(output)
            output.close()
        self._log.info("program.ended", state=outcome.state, exit_code=outcome.exit_code)
        try:
            await self._finish(outcome)
        except _GIVEN_UP as error:
            self._log.warning("job.given_up", code=error.code)

    async def _outcome(self, output: JobLog) -> Outcome:
        if self._is_new and (self._controls.stop.is_set() or self._controls.kill.is_set()):
            outcome = Outcome("stopped", "It was stopped before its program started.")
        else:
            self._log.info("program.started" if self._is_new else "program.found")
            outcome = await self._execute(self._controls, output)
        if outcome.state == "stopped" and self._kill_reason:
            return copy.replace(outcome, reason=self._kill_reason)
        return outcome

    async def _send_log(self, output: JobLog) -> None:
        offset = 0
        try:
            async for text in output.chunks():
                await self._allocator.send_log(self._ticket.id, offset, text)
                offset += len(text)
        except _GIVEN_UP:
            self.kill()
        except _UNACCEPTABLE as error:
            self._log.warning("job.log_refused", code=error.code)

    async def _finish(self, outcome: Outcome) -> None:
        try:
            await self._allocator.finish(self._ticket.id, outcome)
        except _UNACCEPTABLE as error:
            # Without some end, the job would stay running on the server.
            reason = f"Workyard refused the job's result. {error.detail}"
            refused = Outcome("faulted", reason, outcome.exit_code)
            await self._allocator.finish(self._ticket.id, refused)
