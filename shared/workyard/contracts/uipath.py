"""What UiPath's API and a job's `UIPATH_*` variables must agree on."""

from typing import Literal
from uuid import UUID, uuid5

type Keyed = Literal[
    "item",
    "attempt",
    "job",
    "folder",
    "queue",
    "process",
    "trigger",
    "calendar",
    "user",
    "account",
    "machine",
]

_NAMESPACE = UUID("6f3c1b0e-5d0a-4a52-9a43-0c1f6e7b8d21")
_ID_BITS = 62  # What a UUID has left after its variant.


def _start(kind: Keyed) -> int:
    return uuid5(_NAMESPACE, kind).int >> _ID_BITS


def key_of(kind: Keyed, id: int) -> str:
    """A UUID that holds the id, so that it need not be stored to be found again."""
    return str(UUID(int=_start(kind) << _ID_BITS | id))


def id_in(kind: Keyed, key: UUID) -> int | None:
    start, held = divmod(key.int, 2**_ID_BITS)
    return held if start == _start(kind) else None


def job_variables(url: str, key: str, folder: str, job_id: int) -> dict[str, str]:
    return {
        # The client wants an organisation and a tenant. The key decides the tenant.
        "UIPATH_URL": f"{url.rstrip('/')}/workyard/default",
        "UIPATH_ACCESS_TOKEN": key,
        "UIPATH_FOLDER_PATH": folder,
        "UIPATH_JOB_ID": str(job_id),
        "UIPATH_JOB_KEY": key_of("job", job_id),
        "UIPATH_ROBOT_KEY": key_of("job", job_id),
    }
