"""Install one conda-forge package. Run as a script: installer.py SPEC PREFIX.

Progress goes to stderr. On failure the reason goes to stdout.
"""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

from filelock import FileLock
lazy import rattler

COMPLETE = ".complete"

# rattler waits for ever on a silent network, so SIGALRM ends an install that has stalled.
STALL_SECONDS = 90


async def install(spec: str, prefix: Path) -> None:
    downloads = prefix.with_name(f"{prefix.name}.downloads")
    with FileLock(prefix.with_name(f"{prefix.name}.lock")):
        if (prefix / COMPLETE).exists():
            return
        # Programs have their prefix written into them, so they cannot be built aside and moved.
        shutil.rmtree(prefix, ignore_errors=True)
        report(f"Looking up {spec} on conda-forge")
        signal.alarm(STALL_SECONDS)
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        progress = Progress(prefix.name, sum(record.size or 0 for record in records))
        await rattler.install(
            records,
            prefix,
            cache_dir=downloads / "packages",
            show_progress=False,
            reporter=progress,  # type: ignore[arg-type]  # the other callbacks are optional
        )
        (prefix / COMPLETE).touch()
        shutil.rmtree(downloads, ignore_errors=True)
        report(f"Installed {prefix.name} in {prefix.parent}")


class Progress:
    """Reports in whole lines, which stay readable in logs and beside another install."""

    def __init__(self, name: str, total_bytes: int) -> None:
        self._name = name
        self._total_bytes = max(total_bytes, 1)
        self._received: dict[int, int] = {}
        self._reported_quarter = -1

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        signal.alarm(STALL_SECONDS)
        self._received[download_idx] = progress
        received = sum(self._received.values())
        quarter = 4 * received // self._total_bytes
        if quarter > self._reported_quarter:
            self._reported_quarter = quarter
            megabytes = f"{received / 1e6:.0f} of {self._total_bytes / 1e6:.0f} MB"
            report(f"Downloading {self._name}: {megabytes}")


def report(line: str) -> None:
    sys.stderr.write(f"{line}\n")


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        print(error, flush=True)
        status = 1
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(status)
