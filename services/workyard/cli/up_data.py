"""The data folder of `workyard up`."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dotenv import dotenv_values
from filelock import FileLock, Timeout

from workyard.client.environment import ENV_FILE
from workyard.contracts.errors import ConflictError, InvalidError


def _write_private(file: Path, values: Mapping[str, str]) -> None:
    """Readers see the old file or the whole new one."""
    draft = file.with_suffix(".draft")
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.writelines(f"{name}={value}\n" for name, value in values.items())
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path / "keys"
        stored = dotenv_values(self._file, interpolate=False)
        self.kept = {name: value for name, value in stored.items() if value}
        """What has to be the same after a restart."""
        if "secret" not in self.kept:
            self.keep(secret=secrets.token_hex(32))

    def keep(self, **values: str) -> None:
        self.kept |= values
        _write_private(self._file, self.kept)

    def announce(self, variables: Mapping[str, str]) -> None:
        _write_private(self.path / ENV_FILE, variables)


@contextmanager
def claimed(path: Path) -> Iterator[DataDir]:
    """The file of variables is there only while Workyard is ready, so scripts can wait for it."""
    lock = FileLock(path / "up.lock")
    try:
        if not path.exists():
            path.mkdir(parents=True)
            (path / ".gitignore").write_text("*\n")
        lock.acquire(timeout=0)
    except Timeout:
        detail = f"`workyard up` is running in {path} already. Stop it, or give another --data-dir."
        raise ConflictError("already_running", detail) from None
    except OSError as error:
        detail = f"Cannot use {path} as the data folder: {error.strerror}."
        raise InvalidError("bad_data_dir", detail) from None
    try:
        (path / ENV_FILE).unlink(missing_ok=True)
        yield DataDir(path)
    finally:
        (path / ENV_FILE).unlink(missing_ok=True)
        lock.release()
