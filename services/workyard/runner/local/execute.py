"""Runs one job on this host and says how it went."""

import asyncio

from workyard.contracts.documents import NULL
from workyard.contracts.runners import Assignment
from workyard.runner.execution import Controls, JobError, Outcome, outcome_of_exit
from workyard.runner.job_log import JobLog
from workyard.runner.local import host_os
from workyard.runner.local.environment import job_environment
from workyard.runner.local.files import JobFiles, job_files
from workyard.runner.local.supervised import run_supervised
from workyard.runner.local.supervisor import Launch


async def run_locally(
    assignment: Assignment, controls: Controls, log: JobLog, *, url: str, runner_key: str
) -> Outcome:
    try:
        if assignment.image:
            raise JobError(
                "Its process has an image, which only a Kubernetes runner can run. "
                "Give the process a runtime that only such a runner's machine has."
            )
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
    return outcome_of_exit(exit_code, was_stopped=controls.stop.is_set(), output=output)
