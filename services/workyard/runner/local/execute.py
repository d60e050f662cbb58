"""Runs one job on this host and says how it went."""

import asyncio
import signal

from workyard.contracts.documents import NULL
from workyard.contracts.runners import Assignment
from workyard.runner.execution import Controls, JobError, Outcome
from workyard.runner.job_log import JobLog
from workyard.runner.local import host_os
from workyard.runner.local.environment import job_environment
from workyard.runner.local.files import JobFiles, job_files
from workyard.runner.local.supervised import run_supervised
from workyard.runner.local.supervisor import Launch

_SIGNAL_NAMES = frozendict({member.value: member.name for member in signal.Signals})


async def run_locally(
    assignment: Assignment, controls: Controls, log: JobLog, *, url: str, runner_key: str
) -> Outcome:
    try:
        user = None
        if assignment.os_user:
            # In a thread, since the lookup may go to a directory server.
            user = await asyncio.to_thread(host_os.other_user, assignment.os_user)
        with job_files(assignment, user) as files:
            launch = Launch(
                command=assignment.command,
                cwd=assignment.cwd,
                env=job_environment(assignment, files, user, url=url, runner_key=runner_key),
                user=user,
                folder=str(files.folder),
                stop_file=str(files.stop),
            )
            exit_code = await run_supervised(
                launch, controls, log, task_name=f"job-{assignment.id}"
            )
            return _outcome(exit_code, controls, files)
    except (JobError, host_os.UserError) as error:
        return Outcome("stopped" if controls.kill.is_set() else "faulted", str(error))
    except OSError as error:
        return Outcome("faulted", f"The runner could not start the job: {error}.")


def _outcome(exit_code: int, controls: Controls, files: JobFiles) -> Outcome:
    if controls.kill.is_set():
        return Outcome("stopped", "It was killed.", exit_code)
    try:
        output = files.read_output()
    except JobError as error:
        if exit_code == 0:
            return Outcome("faulted", str(error), exit_code)
        output = NULL  # The exit says more than the file that it left half written.
    if exit_code == 0:
        return Outcome("successful", None, exit_code, output)
    if controls.stop.is_set():
        return Outcome("stopped", f"It was asked to stop and {_how(exit_code)}.", exit_code, output)
    return Outcome("faulted", f"The program {_how(exit_code)}.", exit_code, output)


def _how(exit_code: int) -> str:
    if exit_code > 0:
        return f"exited with code {exit_code}"
    return f"was ended by signal {_SIGNAL_NAMES.get(-exit_code, -exit_code)}"
