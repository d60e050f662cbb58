"""A job's environment. It is built from a list, since the runner's own holds secrets."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from workyard.contracts.jobs import FromHost
from workyard.contracts.runners import Assignment
from workyard.runner.execution import JobError
from workyard.runner.local.files import JobFiles
from workyard.runner.local.host_os import OtherUser, variable_name

_OF_THE_HOST = frozenset(
    {
        *("PATH", "LD_LIBRARY_PATH", "LANG", "LANGUAGE", "TZ", "TZDIR", "DISPLAY"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
        *("NODE_EXTRA_CA_CERTS", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
        # Windows
        *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "COMPUTERNAME"),
        *("PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PSMODULEPATH"),
        *("COMMONPROGRAMFILES", "COMMONPROGRAMFILES(X86)", "COMMONPROGRAMW6432", "PUBLIC"),
        *("ALLUSERSPROFILE", "NUMBER_OF_PROCESSORS", "PROCESSOR_ARCHITECTURE"),
    }
)
_OF_THE_USER = frozenset(
    {
        *("HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TEMP", "TMP"),
        *("XAUTHORITY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
        *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
        # Windows
        *("USERNAME", "USERDOMAIN", "USERPROFILE", "HOMEDRIVE", "HOMEPATH", "SESSIONNAME"),
        *("APPDATA", "LOCALAPPDATA"),
    }
)
_SECRETS = ("WORKYARD_KEY", "WORKYARD_SECRET", "WORKYARD_DATABASE_URL", "WORKYARD_AMQP_URL")


def ordinary_variables(host: Mapping[str, str], user: OtherUser | None = None) -> dict[str, str]:
    """What any program may need. Another user gets nothing that points into the runner's home."""
    allowed = _OF_THE_HOST if user else _OF_THE_HOST | _OF_THE_USER
    variables = {
        name: value
        for name, value in host.items()
        if name.upper() in allowed or name.startswith("LC_")
    }
    if user:
        variables.update(HOME=user.home, USER=user.name, LOGNAME=user.name, SHELL=user.shell)
    return variables


def job_environment(
    assignment: Assignment, files: JobFiles, user: OtherUser | None, *, url: str, runner_key: str
) -> dict[str, str]:
    defaults = ordinary_variables(os.environ, user) | {"PATH": _path(), "PYTHONUNBUFFERED": "1"}
    of_the_process = {
        variable_name(name): _from_host(value, runner_key) if isinstance(value, FromHost) else value
        for name, value in assignment.env.items()
    }
    return defaults | of_the_process | _about_the_job(assignment, files, url)


def _path() -> str:
    path = os.environ.get("PATH") or os.defpath
    if sys.prefix == sys.base_prefix:
        return path
    # In a virtual environment, `python` should be the one that can import workyard.
    return f"{Path(sys.executable).parent}{os.pathsep}{path}"


def _from_host(wanted: FromHost, runner_key: str) -> str:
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


def _about_the_job(assignment: Assignment, files: JobFiles, url: str) -> dict[str, str]:
    facts = {
        "WORKYARD_URL": url,
        "WORKYARD_KEY": assignment.key,
        "WORKYARD_JOB_ID": assignment.id,
        "WORKYARD_FOLDER": assignment.folder,
        "WORKYARD_QUEUE": assignment.queue,
        "WORKYARD_TRIGGER": assignment.trigger,
        "WORKYARD_SCHEDULED_AT": assignment.scheduled_at
        and assignment.scheduled_at.isoformat().replace("+00:00", "Z"),
        "WORKYARD_ARGUMENTS_FILE": files.arguments,
        "WORKYARD_OUTPUT_FILE": files.output,
        "WORKYARD_STOP_FILE": files.stop,
        "TRACEPARENT": assignment.traceparent,
    }
    return {name: str(value) for name, value in facts.items() if value is not None}
