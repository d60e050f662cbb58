"""Telling an outage from a fault, and waiting it out."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

import asyncpg
import structlog
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from workyard.contracts.errors import UnavailableError

log = structlog.get_logger()

DEPENDENCIES = ("database", "broker", "peer")
_waiting: Counter[tuple[str, str]] = Counter()
"""How many activities of each service wait for each dependency."""

_OUTAGES = (
    OSError,  # includes timeouts
    UnavailableError,
    AMQPError,
    ChannelInvalidStateError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,  # an idle connection that the server has just ended
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,  # a primary that has become a standby
    asyncpg.TransactionRollbackError,  # a deadlock, which the next attempt avoids
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
)


def is_outage(error: BaseException) -> bool:
    """Whether trying again can help. asyncpg reports a bad argument as a kind of `ValueError`."""
    return isinstance(error, _OUTAGES) and not isinstance(error, ValueError)


def cause(error: BaseException) -> str:
    # The rest of a PostgreSQL error's text may quote rows.
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def is_awaited(service: str, dependency: str) -> bool:
    return _waiting[service, dependency] > 0


def _dependency(error: BaseException) -> str:
    if isinstance(error, UnavailableError):
        return "broker" if error.code.startswith("broker_") else "peer"
    return "broker" if isinstance(error, AMQPError | ChannelInvalidStateError) else "database"


async def patiently[T](activity: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeat `attempt` for as long as an outage lasts.

    A service logs one line at each end of it, however many of its activities wait.
    """
    awaited: set[tuple[str, str]] = set()

    def report(state: RetryCallState) -> None:
        if state.outcome and (error := state.outcome.exception()):
            service = structlog.contextvars.get_contextvars().get("service", "")
            if (outage := (service, _dependency(error))) in awaited:
                return
            if not _waiting[outage]:
                fields = {"dependency": outage[1], "activity": activity, "cause": cause(error)}
                log.error("outage.started", **fields)
            awaited.add(outage)
            _waiting[outage] += 1

    retrying = AsyncRetrying(
        retry=retry_if_exception(is_outage),
        wait=wait_random_exponential(multiplier=0.05, max=2),
        before_sleep=report,
        reraise=True,
    )
    try:
        async for trial in retrying:
            with trial:
                result = await attempt()
            # A cancelled attempt whose clean-up fails, as a rollback does on a lost connection,
            # raises that failure instead. Going on would keep the process from ever stopping.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
    finally:
        _waiting.subtract(awaited)
    for outage in awaited:
        if not _waiting[outage]:
            log.info("outage.ended", dependency=outage[1])
    return result
