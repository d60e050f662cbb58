"""A job's environment. It is built from a list, since the runner's own holds secrets."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from workyard.contracts.jobs import FromHost, FromSecret
from workyard.contracts.runners import Assignment
from workyard.runner.execution import JobError
from workyard.runner.local.files import JobFiles
from workyard.runner.local.host_os import OtherUser, variable_name
from workyard.runner.variables import about_the_job, from_host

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
        variable_name(name): _value(value, runner_key) for name, value in assignment.env.items()
    }
    own = about_the_job(assignment, url, files.arguments, files.output, files.stop)
    return defaults | of_the_process | own


def _value(value: str | FromHost | FromSecret, runner_key: str) -> str:
    if isinstance(value, FromSecret):
        raise JobError(f"Only a Kubernetes runner can read the Secret {value.secret}.")
    return from_host(value, runner_key) if isinstance(value, FromHost) else value


def _path() -> str:
    path = os.environ.get("PATH") or os.defpath
    if sys.prefix == sys.base_prefix:
        return path
    # In a virtual environment, `python` should be the one that can import workyard.
    return f"{Path(sys.executable).parent}{os.pathsep}{path}"
