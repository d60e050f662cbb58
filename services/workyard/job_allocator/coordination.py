"""The locks and wake-ups by which requests and replicas take turns."""

from zlib import crc32

from workyard.kit import database
from workyard.kit.changes import Change

TIMERS = "timers"
HOSTS = "hosts"


def work_topic(tenant_id: int) -> str:
    return f"work:{tenant_id}"


def host_topic(tenant_id: int, host_key: str) -> str:
    # A topic must be short and hold no space. A collision only wakes a second host.
    return f"host:{tenant_id}:{crc32(host_key.encode())}"


def job_topic(job_id: int) -> str:
    return f"job:{job_id}"


async def lock_launches(change: Change, tenant_id: int) -> None:
    """Held to create jobs, so that counting and creating are one step."""
    await database.lock(change.db, f"launches {tenant_id}")


async def lock_jobs(change: Change, tenant_id: int) -> None:
    """Held to change the state of any job. Launches and allocation do not wait for each other."""
    await database.lock(change.db, f"jobs {tenant_id}")


async def lock_definitions(change: Change, tenant_id: int) -> None:
    """Held to change a definition, so that no job is made or started by the old one."""
    await lock_launches(change, tenant_id)
    await lock_jobs(change, tenant_id)
