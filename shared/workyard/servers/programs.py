"""Choose the programs that run a server: conda-forge's, or else the host's."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from workyard.servers import installer
from workyard.servers.errors import ServerError
from workyard.servers.folder import State
from workyard.servers.processes import POLL_SECONDS


@dataclass(frozen=True)
class Programs:
    home: Path
    # Only the part that decides the format of the data: "18" or "4.2".
    version: str


@dataclass(frozen=True)
class Product:
    name: str
    package: str
    version: str
    oldest_version: str
    executable: str
    # Where the executable is in a conda prefix, and where hosts keep it off the PATH.
    conda_folder: str
    host_folders: tuple[str, ...]
    version_at: Callable[[Path], str | None]


def choose_programs(
    product: Product, state: State | None, data_dir: Path, cache: Path, cancel: Event
) -> Programs:
    """Return programs of the version that made the data, or the best for new data."""
    if state and state.server != product.name:
        raise ServerError(
            f"{data_dir} holds the data of {state.server}. Give {product.name} its own folder."
        )
    why_not_conda = (
        f"the version that Workyard installs, {product.version}, does not match the data"
    )
    if not state or state.version == product.version:
        try:
            prefix = _install(product, cache, cancel)
        except ServerError as error:
            if cancel.is_set():
                raise
            why_not_conda = f"it could not be installed from conda-forge ({error})"
        else:
            return Programs((prefix / product.conda_folder).parent, product.version)

    for programs in sorted(_on_host(product), key=lambda p: _numbers(p.version), reverse=True):
        if not state or programs.version == state.version:
            installer.report(
                f"Using this host's {product.name} {programs.version}: {why_not_conda}"
            )
            return programs

    use_own_servers = "set WORKYARD_DATABASE_URL and WORKYARD_AMQP_URL to servers that you run"
    if state:
        raise ServerError(
            f"The data in {data_dir} was made by {product.name} {state.version} and needs that "
            f"version. This host does not have it, and {why_not_conda}. Install "
            f"{product.name} {state.version}, choose another data folder, or {use_own_servers}."
        )
    raise ServerError(
        f"This host has no {product.name} {product.oldest_version} or later, and {why_not_conda}. "
        f"Install it (on Debian: apt install {product.package}), or {use_own_servers}."
    )


def _install(product: Product, cache: Path, cancel: Event) -> Path:
    prefix = cache / f"{product.package}-{product.version}"
    if (prefix / installer.COMPLETE).exists():
        return prefix
    # A process of its own can be cancelled in mid-download, and can have its own umask:
    # under root, another user has to be able to run what it installs.
    with subprocess.Popen(
        [
            sys.executable,
            "-P",
            installer.__file__,
            f"{product.package} {product.version}.*",
            prefix,
        ],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        umask=0o022,
        start_new_session=True,
    ) as process:
        try:
            while not cancel.is_set():
                with suppress(subprocess.TimeoutExpired):
                    reason, _ = process.communicate(timeout=POLL_SECONDS)
                    if process.returncode == 0:
                        return prefix
                    if process.returncode == -signal.SIGALRM:
                        reason = f"no progress for {installer.STALL_SECONDS} seconds"
                    raise ServerError(" ".join(reason.split()) or f"exit {process.returncode}")
        finally:
            process.kill()
    raise ServerError(f"The installation of {product.name} was cancelled.")


def _on_host(product: Product) -> Iterator[Programs]:
    folders = [*Path("/").glob(pattern) for pattern in product.host_folders]
    for folder in [*map(Path, os.get_exec_path()), *folders]:
        if executable := shutil.which(product.executable, path=folder):
            home = Path(executable).resolve().parent.parent
            version = product.version_at(home)
            if version and _numbers(version) >= _numbers(product.oldest_version):
                yield Programs(home, version)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
