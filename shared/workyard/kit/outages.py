"""Telling an outage from a fault, and waiting it out."""

from collections.abc import Awaitable, Callable

import asyncpg
import structlog
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from workyard.contracts.errors import UnavailableError

log = structlog.get_logger()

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


async def patiently[T](activity: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeat `attempt` for as long as an outage lasts, with one log line at each end of it."""

    def report(state: RetryCallState) -> None:
        if state.attempt_number == 1 and state.outcome and (error := state.outcome.exception()):
            log.error("outage.started", activity=activity, cause=cause(error))

    retrying = AsyncRetrying(
        retry=retry_if_exception(is_outage),
        wait=wait_random_exponential(multiplier=0.05, max=2),
        before_sleep=report,
        reraise=True,
    )
    async for trial in retrying:
        with trial:
            result = await attempt()
    if trial.retry_state.attempt_number > 1:
        log.info("outage.ended", activity=activity)
    return result
