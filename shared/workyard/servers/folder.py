"""A server's data folder: who is using it, and what it remembers between runs."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from workyard.servers.errors import ServerError


@dataclass(frozen=True)
class State:
    server: str
    version: str
    password: str
    ports: dict[str, int]


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.log = self.path / "server.log"
        self._state_file = self.path / "server.json"

    @property
    def tag(self) -> str:
        """A name for this very folder: it survives a move, and a copy gets its own."""
        status = self.path.stat()
        return f"workyard-{status.st_dev:x}-{status.st_ino:x}-server"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other callers out. The system lifts the claim if this process is killed."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Root could go on, but would leave files that the owner can no longer open.
        if os.geteuid() == 0 and self._state_file.exists() and self._state_file.stat().st_uid:
            raise ServerError(
                f"The data in {self.path} belongs to another user. "
                "Run as that user, or choose another data folder."
            )
        lock = FileLock(self.path / "server.lock", mode=0o600, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise ServerError(
                f"The data folder {self.path} is in use by another Workyard. "
                "Stop that one, or choose another data folder."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def load(self) -> State | None:
        try:
            return State(**json.loads(self._state_file.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError) as error:
            raise ServerError(
                f"{self._state_file} is damaged ({error}). Restore it from a backup, "
                f"or delete {self.path} to start again without its data."
            ) from error

    def save(self, state: State) -> None:
        write_private(self._state_file, json.dumps(asdict(state), indent=2) + "\n")

    def begin_log(self) -> None:
        """Start an empty log, and keep the last run's in case it explains a crash."""
        if self.log.exists():
            self.log.replace(self.path / "server.previous.log")
        self.log.touch(mode=0o600)

    def read_log(self) -> str:
        return self.log.read_text(errors="replace")


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step with one that only its owner can read."""
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make renames and deletions in a folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
