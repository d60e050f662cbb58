"""The runner's calls to job-allocator. Each waits out an outage, however long."""

import asyncio
import hashlib
import itertools
import random
import uuid
from collections.abc import Awaitable, Callable

import structlog
from msgspec import Raw
from pydantic import ValidationError

from workyard.client.transport import Transport
from workyard.contracts import documents
from workyard.contracts.addresses import path
from workyard.contracts.errors import (
    ForbiddenError,
    InvalidError,
    UnauthorizedError,
    UnavailableError,
    WorkyardError,
)
from workyard.contracts.models import explain
from workyard.contracts.runners import (
    LONGEST_RETRY_SECONDS,
    HeldJob,
    JobEnd,
    LogChunk,
    Orders,
    Poll,
)
from workyard.contracts.values import name_key
from workyard.runner.execution import Outcome

log = structlog.get_logger()

_FIRST_RETRY_SECONDS = 0.1


class Allocator:
    def __init__(
        self, transport: Transport, *, machine: str, host: str, account: str | None
    ) -> None:
        self._transport = transport
        self.url = transport.url
        self._machine = machine
        try:
            self._identity = Poll(host=host, account=account, connection=str(uuid.uuid7()))
        except ValidationError as error:
            raise InvalidError("invalid_request", explain(error.errors())) from None
        self._accepted = False
        self._failing_calls = 0
        self._in_outage = False

    async def poll(
        self, held: Callable[[], list[HeldJob]], *, draining: bool, wait: float
    ) -> Orders:
        """`held` is asked at each attempt, since jobs end while the server is away."""
        attempts = itertools.count(1)

        async def attempt() -> Orders:
            # Held open, a first or repeated poll would hide that the server is there.
            seconds = wait if self._accepted and next(attempts) == 1 else 0
            body = self._identity.model_copy(
                update={"jobs": held(), "draining": draining, "wait": seconds}
            )
            address = path("machines", self._machine, "poll")
            return _read_orders(await self._transport.call("POST", address, body, wait=seconds))

        orders = await self._persist(attempt, self._poll_may_heal)
        if not self._accepted:
            self._accepted = True
            log.info("runner.connected", machine=self._machine, host=self._identity.host)
        return orders

    async def identify(self) -> str:
        """Equal for a runner and the one that replaces it, and for no other."""
        me = await self._persist(lambda: self._transport.call("GET", "/me"), self._poll_may_heal)
        names = (self._machine, self._identity.host, self._identity.account or "")
        identity = (self.url, documents.to_python(me)["tenant"], *map(name_key, names))
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]

    async def send_log(self, job_id: int, offset: int, text: str) -> None:
        chunk = LogChunk(connection=self._identity.connection, offset=offset, text=text)
        await self._report(path("jobs", job_id, "log"), chunk)

    async def finish(self, job_id: int, outcome: Outcome) -> None:
        end = JobEnd(connection=self._identity.connection, **vars(outcome))
        await self._report(path("jobs", job_id, "finish"), end)

    async def _report(self, address: str, body: LogChunk | JobEnd) -> None:
        await self._persist(lambda: self._transport.call("POST", address, body), _is_outage)

    def _poll_may_heal(self, error: WorkyardError) -> bool:
        if isinstance(error, UnauthorizedError | ForbiddenError) or error.code == "runner_replaced":
            return False
        if self._accepted:
            return True  # A deleted machine may be defined again, and jobs are still running.
        # At the start, a reply from something that is not Workyard means a mistyped URL.
        return isinstance(error, UnavailableError) or (
            _is_outage(error) and error.code != "unexpected_reply"
        )

    async def _persist[T](
        self, attempt: Callable[[], Awaitable[T]], may_heal: Callable[[WorkyardError], bool]
    ) -> T:
        failing = False
        pause = _FIRST_RETRY_SECONDS
        try:
            while True:
                try:
                    reply = await attempt()
                    break
                except WorkyardError as error:
                    if not may_heal(error):
                        raise
                    self._failing_calls += not failing
                    failing = True
                    self._note_outage(error)
                await asyncio.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)
        finally:
            self._failing_calls -= failing
        self._note_recovery()
        return reply

    def _note_outage(self, error: WorkyardError) -> None:
        if not self._in_outage:
            self._in_outage = True
            log.warning("runner.outage_started", code=error.code, detail=error.detail)

    def _note_recovery(self) -> None:
        if self._in_outage and not self._failing_calls:
            self._in_outage = False
            log.info("runner.outage_ended")


def _is_outage(error: WorkyardError) -> bool:
    return error.status >= 500


def _read_orders(reply: bytes) -> Orders:
    lists = documents.decode(reply, dict[str, list[Raw]])
    try:
        return Orders.model_validate(
            {
                "start": [documents.decode_fields(bytes(job)) for job in lists.get("start", [])],
                "stop": [documents.decode(job_id, int) for job_id in lists.get("stop", [])],
                "kill": [documents.decode(job_id, int) for job_id in lists.get("kill", [])],
            }
        )
    except ValidationError as error:
        detail = f"This runner cannot read the server's orders. {explain(error.errors())}"
        raise InvalidError("invalid_orders", f"{detail} Use the server's version.") from None
