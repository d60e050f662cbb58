"""The private folder through which a job gets its arguments and returns its output."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Raw

from workyard.contracts import documents, limits
from workyard.contracts.errors import WorkyardError
from workyard.contracts.runners import Assignment
from workyard.runner.execution import JobError
from workyard.runner.local import host_os


class JobFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arguments = folder / "arguments.json"
        self.output = folder / "output.json"
        self.stop = folder / "stop"

    def read_output(self) -> Raw:
        """The job's output as it was written. A missing or empty file is no output."""
        # Windows tools like to start UTF-8 with a byte order mark.
        data = self._output_bytes().removeprefix(codecs.BOM_UTF8).strip()
        if not data:
            return documents.NULL
        try:
            output = documents.decode(data, Raw)
            documents.check_document(output, "output")
        except WorkyardError as error:
            if error.code == "invalid_json":
                raise JobError("The output file is not valid JSON in UTF-8.") from None
            raise JobError(f"The output file was refused. {error.detail}") from None
        return output

    def _output_bytes(self) -> bytes:
        try:
            with open(self.output, "rb", opener=_open_plain_file) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    raise JobError("The output file is not a regular file.")
                if status.st_size > limits.DOCUMENT_BYTES:
                    raise JobError(
                        f"The output file takes {status.st_size:,} bytes and the limit is 1 MiB. "
                        "Store large data elsewhere and return a link to it."
                    )
                return file.read(limits.DOCUMENT_BYTES)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise JobError(f"The output file cannot be read: {error.strerror}.") from None


def _open_plain_file(path: str, flags: int) -> int:
    return os.open(path, flags | host_os.PLAIN_FILE_FLAGS)


@contextmanager
def job_files(assignment: Assignment, user: host_os.OtherUser | None) -> Iterator[JobFiles]:
    prefix = f"workyard-job-{assignment.id}-"
    with TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as folder:
        files = JobFiles(Path(folder))
        files.arguments.write_bytes(assignment.arguments)
        if user:
            host_os.hand_over(files.arguments, user)
            host_os.hand_over(files.folder, user)
        yield files
