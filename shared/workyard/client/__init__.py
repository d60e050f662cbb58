"""The Python client. `Client` and `AsyncClient` have the same methods."""

lazy from workyard.client.asynchronous import AsyncClient
lazy from workyard.client.blocking import Client, Queue
lazy from workyard.client.current_job import CurrentJob
lazy from workyard.client.handlers import BusinessError, Postpone, TooManyFailuresError, WorkItem
lazy from workyard.client.queues import AsyncQueue
lazy from workyard.client.working import WorkSummary
lazy from workyard.contracts.errors import (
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
