"""A private PostgreSQL server."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from signal import Signals
from typing import Any, override

from workyard.servers import unprivileged
from workyard.servers.folder import sync_folder
from workyard.servers.ports import LOOPBACK
from workyard.servers.programs import Product
from workyard.servers.server import USER, Command, Server

_DATABASE = "workyard"

# Written once, so that the owner of the data can change them in postgresql.conf.
_TUNING = """
max_connections = 300
shared_buffers = 256MB
max_wal_size = 2GB
# Reusing a log file is much cheaper than making one.
min_wal_size = 512MB
# Queue tables fill with dead rows in seconds.
autovacuum_naptime = 10s
# Compiling takes longer than any query it would speed up.
jit = off
"""

# Text sorts by bytes on every host, yet lower() and ILIKE know more letters than ASCII's.
_CHARACTER_TYPE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


def _version_at(home: Path) -> str | None:
    try:
        banner = subprocess.check_output([home / "bin/postgres", "--version"], text=True)
    except OSError, subprocess.CalledProcessError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", banner)
    return match[1] if match else None


class Postgres(Server):
    _product = Product(
        name="PostgreSQL",
        package="postgresql",
        version="18",
        oldest_version="15",
        executable="postgres",
        conda_folder="bin",
        host_folders=("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin"),
        version_at=_version_at,
    )
    _port_names = ("sql",)
    # SIGTERM would wait for every client to leave.
    _stop_signals = frozendict(postgres=Signals.SIGINT)

    @property
    @override
    def url(self) -> str:
        return f"postgresql://{self._authority('sql')}/{_DATABASE}"

    @override
    def _cache(self) -> Path:
        return unprivileged.runnable_cache(super()._cache())

    @override
    def _launch(self) -> None:
        cluster = self._folder.path / "cluster"
        if not cluster.exists():
            self._create(cluster)
        with unprivileged.access_to(cluster) as (path, options):
            command: Command = [
                self._home / "bin/postgres",
                *("-D", path),
                f"--cluster_name={self._folder.tag}",
                f"--listen_addresses={LOOPBACK}",
                f"--port={self._state.ports['sql']}",
                # A socket's path may be only about 100 bytes long.
                "--unix_socket_directories=",
            ]
            server = self._spawn(command, **options)
        self._wait_for_log(server, "database system is ready to accept connections")

    def _create(self, cluster: Path) -> None:
        """Build the cluster aside, so that one that exists is whole."""
        for abandoned in self._folder.path.glob("unfinished-cluster-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="unfinished-cluster-", dir=self._folder.path))
        with unprivileged.access_to(draft) as (path, options), tempfile.TemporaryFile() as sql:
            self._run_to_end(
                [
                    self._home / "bin/initdb",
                    *("-D", path),
                    f"--username={USER}",
                    "--auth-local=reject",
                    "--auth-host=scram-sha-256",
                    "--encoding=UTF8",
                    "--locale=C",
                    f"--lc-ctype={_CHARACTER_TYPE}",
                    "--no-instructions",
                ],
                **options,
            )
            sql.write(f"ALTER ROLE {USER} PASSWORD '{self._state.password}'\n".encode())
            sql.write(f"CREATE DATABASE {_DATABASE}\n".encode())
            sql.seek(0)
            self._run_to_end(
                [
                    self._home / "bin/postgres",
                    "--single",
                    *("-D", path),
                    "--exit_on_error=on",
                    # A failed statement would put the password in the log.
                    "--log_min_error_statement=panic",
                    "postgres",
                ],
                stdin=sql,
                **options,
            )
        with (draft / "postgresql.conf").open("a") as settings:
            settings.write(_TUNING)
        draft.rename(cluster)
        sync_folder(self._folder.path)

    def _run_to_end(self, command: Command, **options: Any) -> None:
        process = self._spawn(command, **options)
        self._wait_until(process, lambda: process.poll() == 0)
