"""A private RabbitMQ server.

Erlang is run directly, because RabbitMQ's shell scripts break on a path with a space.
"""

import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path
from signal import Signals
from typing import override

from workyard.servers.errors import ServerError
from workyard.servers.folder import sync_folder, write_private
from workyard.servers.ports import LOOPBACK, is_listening
from workyard.servers.programs import Product
from workyard.servers.server import USER, Server

_CTL_SECONDS = 120
_NODE_FOLDER = "node"

# For every Erlang VM: the server, rabbitmqctl, and the helpers that the server starts.
_ERLANG_FLAGS = (
    "-noinput -start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
    "+fnu "  # file names are UTF-8
    "+sbwt none +sbwtdcpu none +sbwtdio none"  # idle schedulers sleep rather than spin
)

# Erlang terms, because translating a rabbitmq.conf slows every start.
_CONFIG = """\
[{rabbit, [
  {tcp_listeners, [{"%(host)s", %(port)d}]},
  {default_user, <<"%(user)s">>},
  {default_pass, <<"%(password)s">>},
  {log, [{categories, [{connection, [{level, warning}]}]}]}
]}].
"""


def _version_at(home: Path) -> str | None:
    for plugin in home.glob("plugins/rabbit-*"):
        if match := re.match(r"rabbit-(\d+\.\d+)", plugin.name):
            return match[1]
    return None


class RabbitMQ(Server):
    _product = Product(
        name="RabbitMQ",
        package="rabbitmq-server",
        version="4.2",
        oldest_version="3.10",
        executable="rabbitmq-server",
        conda_folder="lib/rabbitmq/sbin",
        host_folders=("usr/lib/rabbitmq/bin",),
        version_at=_version_at,
    )
    _port_names = ("amqp", "epmd", "distribution")
    _stop_signals = frozendict({"beam.smp": Signals.SIGTERM, "epmd": Signals.SIGTERM})

    @property
    @override
    def url(self) -> str:
        return f"amqp://{self._authority('amqp')}/"

    def ctl(self, *args: str) -> str:
        """Run rabbitmqctl against this server and return what it printed."""
        environment = self._environment()
        try:
            result = subprocess.run(
                [self._erlang("escript"), self._home / "escript/rabbitmqctl", *args],
                env=environment,
                cwd=self._folder.path,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=_CTL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            # The original error quotes the arguments, which may include a password.
            raise ServerError(
                f"rabbitmqctl gave no answer in {_CTL_SECONDS} seconds. See {self._folder.log}."
            ) from None
        if result.returncode != 0:
            raise ServerError(f"rabbitmqctl failed:\n{result.stderr}{result.stdout}".strip())
        return result.stdout

    @override
    def _environment(self) -> dict[str, str]:
        folder, ports = self._folder.path, self._state.ports
        return super()._environment() | {
            "LANG": "C.UTF-8",
            "ERL_AFLAGS": _ERLANG_FLAGS,
            "ERL_LIBS": str(self._home / "plugins"),
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(ports["epmd"]),
            "ERL_CRASH_DUMP_SECONDS": "0",
            "RABBITMQ_HOME": str(self._home),
            # The data is filed under this name, so it must not follow the host's.
            "RABBITMQ_NODENAME": "workyard@localhost",
            "RABBITMQ_DIST_PORT": str(ports["distribution"]),
            "RABBITMQ_LOGS": "-",
            # Each of these has a default under /etc or /var.
            "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONFIG_FILES": str(folder / "conf.d"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
            "RABBITMQ_PLUGINS_DIR": str(self._home / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / _NODE_FOLDER),
            "RABBITMQ_LOG_BASE": str(folder),
        }

    @override
    def _launch(self) -> None:
        folder, state, tag = self._folder.path, self._state, self._folder.tag
        write_private(folder / ".erlang.cookie", secrets.token_hex(24))
        values = {
            "host": LOOPBACK,
            "port": state.ports["amqp"],
            "user": USER,
            "password": state.password,
        }
        write_private(folder / "advanced.config", _CONFIG % values)

        # A first start that is cut short can leave the user without permissions for good.
        unfinished = folder / "unfinished-node"
        if unfinished.exists() or not (folder / _NODE_FOLDER).exists():
            unfinished.touch(mode=0o600)
            shutil.rmtree(folder / _NODE_FOLDER, ignore_errors=True)

        # Left to Erlang, epmd would detach and outlive the server. It takes no argument
        # that could carry the tag, so the tag goes in the name it is called by.
        epmd = self._spawn([f"epmd ({tag})"], executable=self._erlang("epmd"))
        self._wait_until(epmd, lambda: is_listening(state.ports["epmd"]))
        server = self._spawn(
            [
                self._erlang("erl"),
                *("-boot", "start_sasl"),
                *("-s", "rabbit", "boot"),
                *("-syslog", "logger", "[]"),
                *("-syslog", "syslog_error_logger", "false"),
                *("-kernel", "prevent_overlapping_partitions", "false"),
                *("+W", "w"),
                *("+pc", "unicode"),
                *("+zdbbl", "128000"),
                *("-extra", tag),
            ]
        )
        self._wait_for_log(server, "Server startup complete")
        unfinished.unlink(missing_ok=True)
        # If a power cut brought the marker back, the next start would discard real messages.
        sync_folder(folder)

    def _erlang(self, program: str) -> str:
        # conda-forge's Erlang is beside its RabbitMQ. A host's is on the PATH.
        folders = [str(self._home.parent / "erlang/bin"), *os.get_exec_path()]
        if path := shutil.which(program, path=os.pathsep.join(folders)):
            return path
        raise ServerError(
            f"The RabbitMQ in {self._home} needs Erlang's {program}, which is not on the PATH. "
            "Install Erlang, or add its folder to the PATH."
        )
