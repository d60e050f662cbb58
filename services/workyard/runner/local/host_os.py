"""Everything that differs between Linux, macOS and Windows.

Each job's supervisor imports this module, so it stays cheap to import.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class OtherUser(NamedTuple):
    """A user who is not the runner's own."""

    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    shell: str


class UserError(Exception):
    """The runner cannot run a job as that user."""


if sys.platform == "win32":
    import getpass
    import shutil
    from ctypes import wintypes

    DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    PLAIN_FILE_FLAGS = 0

    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000

    class _JobLimits(ctypes.Structure):
        _fields_ = (
            ("time_limits", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("active_processes", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("scheduling", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("memory", ctypes.c_size_t * 4),
        )

    def variable_name(name: str) -> str:
        return name.upper()

    def other_user(name: str) -> OtherUser | None:
        if name.rpartition("\\")[2].casefold() == getpass.getuser().casefold():
            return None
        raise UserError(
            f"On Windows a runner cannot switch to the user {name!r}. "
            "Start a runner with --account inside that user's session."
        )

    def hand_over(path: Path, user: OtherUser) -> None:
        """There is never another user to hand a file to."""

    def become_supervisor() -> None:
        # Windows ends all members of this job object when its only handle closes with us.
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
        if not (
            kernel.SetInformationJobObject(
                job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
            )
            and kernel.AssignProcessToJobObject(job, wintypes.HANDLE(kernel.GetCurrentProcess()))
        ):
            raise ctypes.WinError(ctypes.get_last_error())

    def start_options(program: str, env: dict[str, str], user: OtherUser | None) -> dict[str, Any]:
        # Windows would search the supervisor's PATH instead of the job's.
        return {"executable": shutil.which(program, path=env.get("PATH"))}

    def wait_for(job: subprocess.Popen[bytes]) -> int:
        return job.wait()

    def ask_to_stop(process: psutil.Process) -> None:
        """There is no SIGTERM, so the stop file is the whole request."""

    def reap_orphans() -> None:
        """There are no zombies."""

    def _session_members(leader: int) -> list[psutil.Process]:
        return []

else:
    import pwd

    # A session of its own keeps the terminal's Ctrl-C away, and marks the job's processes.
    DETACHED: dict[str, Any] = {"start_new_session": True}
    # A link could lead a root runner to a file that the job may not read; a FIFO would hang it.
    PLAIN_FILE_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK

    _PR_SET_CHILD_SUBREAPER = 36

    def variable_name(name: str) -> str:
        return name

    def other_user(name: str) -> OtherUser | None:
        """Look up `name`. Return None if the runner is that user already."""
        try:
            entry = pwd.getpwnam(name)
        except KeyError:
            raise UserError(f"There is no user {name!r} on the runner's host.") from None
        if entry.pw_uid == os.geteuid():
            return None
        if os.geteuid() != 0:
            raise UserError(
                f"The runner may not switch to the user {name!r}. "
                "Run it as root, or as that user with --account."
            )
        groups = os.getgrouplist(name, entry.pw_gid)
        return OtherUser(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell)

    def hand_over(path: Path, user: OtherUser) -> None:
        os.chown(path, user.uid, user.gid)

    def become_supervisor() -> None:
        # A service manager signals every process, and the supervisor must outlive its job.
        # Handlers, unlike SIG_IGN, are not passed on to the job.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        if sys.platform == "linux":
            # Orphans become our children, so not even a daemon leaves the tree.
            arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments)

    def start_options(program: str, env: dict[str, str], user: OtherUser | None) -> dict[str, Any]:
        switch = {"user": user.uid, "group": user.gid, "extra_groups": user.groups} if user else {}
        # In a group of its own, a script's `kill 0` does not reach the supervisor.
        return {"process_group": 0, **switch}

    def wait_for(job: subprocess.Popen[bytes]) -> int:
        """Return the job's exit code, and meanwhile reap the orphans that end before it."""
        while True:
            pid, status = os.wait()
            if pid == job.pid:
                job.returncode = os.waitstatus_to_exitcode(status)
                return job.returncode

    def ask_to_stop(process: psutil.Process) -> None:
        process.terminate()

    def reap_orphans() -> None:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass

    def _session_members(leader: int) -> list[psutil.Process]:
        members = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if pid not in (0, leader) and os.getsid(pid) == leader:
                    members.append(psutil.Process(pid))
        return members


def job_processes(supervisor: int) -> set[psutil.Process]:
    """What was started under that supervisor."""
    # The session still holds the orphans when no supervisor has adopted them.
    processes = _session_members(supervisor)
    if supervisor == os.getpid():
        processes += psutil.Process().children(recursive=True)
    return set(processes)


def kill_job_processes(supervisor: int) -> bool:
    """Return whether anything was found."""
    processes = job_processes(supervisor)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    return bool(processes)
