"""The life cycle that both servers share."""

import copy
import os
import secrets
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from signal import Signals
from threading import Event, Lock
from typing import Any, ClassVar

from platformdirs import user_cache_path

from workyard.servers.errors import ServerError
from workyard.servers.folder import DataFolder, State
from workyard.servers.ports import LOOPBACK, free_port, is_free
from workyard.servers.processes import end_tagged, wait_for
from workyard.servers.programs import Product, choose_programs

USER = "workyard"

# Generous, because recovery after a crash counts as starting.
_START_SECONDS = 300
_LOG_TAIL_LINES = 25

type Command = Sequence[str | Path]


class Server(ABC):
    _product: ClassVar[Product]
    _port_names: ClassVar[tuple[str, ...]]
    # Each program in the order of stopping, with the signal that stops it cleanly.
    _stop_signals: ClassVar[frozendict[str, Signals]]

    # Known once a start has chosen the programs.
    _home: Path
    _cancel: Event

    def __init__(self, data_dir: Path, *, oldest: bool = False) -> None:
        """With `oldest`, prefer the oldest supported version to the newest."""
        self._oldest = oldest
        self._folder = DataFolder(data_dir)
        self._known_state: State | None = None
        self._children: list[subprocess.Popen[bytes]] = []
        self._teardown: ExitStack | None = None
        self._changing = Lock()

    @property
    @abstractmethod
    def url(self) -> str:
        """Where to connect, password included. Known from the first start on."""

    @property
    def version(self) -> str:
        return self._state.version

    def start(self, cancel: Event | None = None) -> None:
        """Return once the server accepts connections. Setting `cancel` makes it give up."""
        with self._changing, ExitStack() as teardown:
            if self._teardown:
                return
            self._cancel = cancel or Event()
            try:
                teardown.enter_context(self._folder.claimed())
                tag = self._folder.tag
                # A caller that was killed has left its server running.
                self._end_processes(tag)
                teardown.callback(self._end_processes, tag)
                self._prepare()
                self._launch()
            except OSError as error:
                raise ServerError(
                    f"{self._product.name} could not start in {self._folder.path}: {error}. "
                    "Correct that, or choose another data folder."
                ) from error
            self._teardown = teardown.pop_all()

    def stop(self) -> None:
        """Shut down cleanly and wait for every process. Does nothing if not started."""
        with self._changing:
            teardown, self._teardown = self._teardown, None
            if teardown:
                teardown.close()

    @abstractmethod
    def _launch(self) -> None:
        """Spawn the programs, each with the folder's tag in its command line, and wait."""

    @property
    def _state(self) -> State:
        if not self._known_state:
            raise ServerError(f"{self._product.name} has not been started. Call start() first.")
        return self._known_state

    def _authority(self, port_name: str) -> str:
        return f"{USER}:{self._state.password}@{LOOPBACK}:{self._state.ports[port_name]}"

    def _cache(self) -> Path:
        return user_cache_path("workyard").resolve()

    def _environment(self) -> dict[str, str]:
        """Built from nothing, so that settings meant for the host's servers stay out."""
        return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self._folder.path)}

    def _prepare(self) -> None:
        saved = self._folder.load()
        product = self._product
        if self._oldest:
            product = copy.replace(product, version=product.oldest_version)
        programs = choose_programs(product, saved, self._folder.path, self._cache(), self._cancel)
        kept = {name: port for name, port in saved.ports.items() if is_free(port)} if saved else {}
        self._home = programs.home
        self._known_state = State(
            server=self._product.name,
            version=programs.version,
            password=saved.password if saved else secrets.token_hex(24),
            ports={name: kept.get(name) or free_port() for name in self._port_names},
        )
        self._folder.save(self._known_state)
        self._folder.begin_log()

    def _spawn(self, command: Command, **options: Any) -> subprocess.Popen[bytes]:
        options = {"stdin": subprocess.DEVNULL, "cwd": self._folder.path, **options}
        with self._folder.log.open("ab") as log:
            process = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                env=self._environment(),
                umask=0o077,
                # Ctrl-C must reach only the caller, which stops the server's clients first.
                start_new_session=True,
                **options,
            )
        self._children.append(process)
        return process

    def _wait_until(self, process: subprocess.Popen[bytes], ready: Callable[[], bool]) -> None:
        settled = wait_for(
            lambda: self._cancel.is_set() or process.poll() is not None or ready(), _START_SECONDS
        )
        if self._cancel.is_set():
            raise ServerError(f"The start of {self._product.name} was cancelled.")
        if not settled:
            raise self._failure(f"it was not ready after {_START_SECONDS} seconds")
        if not ready():
            raise self._failure(f"it exited with status {process.returncode}")

    def _wait_for_log(self, process: subprocess.Popen[bytes], text: str) -> None:
        # An open port would prove less: it opens early, and could be somebody else's.
        self._wait_until(process, lambda: text in self._folder.read_log())

    def _failure(self, reason: str) -> ServerError:
        tail = "\n".join(self._folder.read_log().splitlines()[-_LOG_TAIL_LINES:])
        return ServerError(
            f"{self._product.name} did not start: {reason}. Correct what its log reports, "
            f"or choose another data folder. The end of {self._folder.log}:\n{tail}"
        )

    def _end_processes(self, tag: str) -> None:
        for program, signal in self._stop_signals.items():
            end_tagged(program, tag, signal)
        while self._children:
            child = self._children.pop()
            # Still alive only if the start was cut short before the server proper ran.
            if child.poll() is None:
                os.killpg(child.pid, Signals.SIGKILL)
            child.wait()
