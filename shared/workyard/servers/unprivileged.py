"""Let a program that refuses root use root's folders, without opening them to anyone."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import site_cache_path

# The customary ids of "nobody". They work even where the account has no entry.
_NOBODY = 65534


def runnable_cache(cache: Path) -> Path:
    """Return `cache`, or the system's cache if the unprivileged user could not enter it.

    The trick that `access_to` uses does not work for programs: PostgreSQL finds its
    libraries and time zones by their real paths.
    """
    if os.geteuid() != 0 or _anyone_can_enter(cache):
        return cache
    return site_cache_path("workyard")


@contextmanager
def access_to(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the path by which a child reaches `folder`, and the Popen options it needs."""
    if os.geteuid() != 0:
        yield str(folder), {}
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fchown(descriptor, _NOBODY, _NOBODY)
        # A path through an inherited descriptor skips the folders above, and their permissions.
        path = str(folder) if _anyone_can_enter(folder.parent) else f"/proc/self/fd/{descriptor}"
        options = {
            "user": _NOBODY,
            "group": _NOBODY,
            "extra_groups": [],
            "pass_fds": [descriptor],
            "cwd": "/",
        }
        yield path, options
    finally:
        os.close(descriptor)


def _anyone_can_enter(folder: Path) -> bool:
    existing = (each for each in (folder, *folder.parents) if each.exists())
    return all(each.stat().st_mode & stat.S_IXOTH for each in existing)
