"""The Python client. `Client` and `AsyncClient` have the same methods."""

from workyard.client.asynchronous import AsyncClient
from workyard.client.blocking import Client, Queue
from workyard.client.current_job import CurrentJob
from workyard.client.handlers import BusinessError, Postpone, TooManyFailuresError, WorkItem
from workyard.client.queues import AsyncQueue
from workyard.client.working import WorkSummary
from workyard.contracts.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
    WorkyardError,
)

__all__ = [
    "AsyncClient",
    "AsyncQueue",
    "BusinessError",
    "Client",
    "ConflictError",
    "CurrentJob",
    "ForbiddenError",
    "InvalidError",
    "NotFoundError",
    "Postpone",
    "Queue",
    "TooLargeError",
    "TooManyFailuresError",
    "UnauthorizedError",
    "UnavailableError",
    "WorkItem",
    "WorkSummary",
    "WorkyardError",
]
