"""What the trigger services ask for: jobs for a fire, and a stop when working time ends."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from msgspec import Raw
from pydantic import ValidationError

from workyard.contracts import documents
from workyard.contracts.errors import InvalidError, WorkyardError, not_found
from workyard.contracts.events import Envelope, FireSettled, TriggerFired, WorkingTimeEnded
from workyard.contracts.jobs import JobOptions
from workyard.contracts.models import explain
from workyard.contracts.values import name_key
from workyard.job_allocator import fleet_store, launches, plans, transitions
from workyard.job_allocator.coordination import lock_jobs, lock_launches
from workyard.job_allocator.counting import SKIP_REASONS, Tally, Wish
from workyard.job_allocator.fleet import Fleet
from workyard.job_allocator.plans import Launch, Runnable
from workyard.kit.changes import About, Change
from workyard.kit.database import Connection, columns
from workyard.kit.service import Service

_JOBS_PER_TRANSACTION = 2000  # More would keep the tenant's direct starts waiting.
_TOO_LATE = "The fire reached job-allocator too late to start a job."


class _Fire(NamedTuple):
    about: About
    asked: TriggerFired

    @property
    def process(self) -> tuple[int, str]:
        return self.about.folder_id, name_key(self.asked.process)


async def fired(service: Service, events: list[Envelope]) -> None:
    by_tenant: dict[int, dict[int, _Fire]] = defaultdict(dict)
    for event in events:
        asked = documents.decode(event.data, TriggerFired)
        by_tenant[event.tenant_id][asked.fire_id] = _Fire(About.of(event), asked)
    for tenant_id, fires in by_tenant.items():
        for batch in _batches([fires[fire_id] for fire_id in sorted(fires)]):
            async with service.change() as change:
                await lock_launches(change, tenant_id)
                if fresh := await _settle_repeats(change, batch):
                    await _launch(change, tenant_id, fresh)


def _batches(fires: list[_Fire]) -> Iterator[list[_Fire]]:
    start = jobs = 0
    for end, fire in enumerate(fires, 1):
        jobs += fire.asked.count
        if jobs >= _JOBS_PER_TRANSACTION or end == len(fires):
            yield fires[start:end]
            start, jobs = end, 0


async def _settle_repeats(change: Change, fires: list[_Fire]) -> list[_Fire]:
    """Give known fires their stored outcome again, and return the others."""
    fresh = {fire.asked.fire_id: fire for fire in fires}
    for fire_id, *outcome in await change.db.fetch(
        "SELECT fire_id, outcome, jobs, reason FROM launch WHERE fire_id = ANY ($1)", list(fresh)
    ):
        fire = fresh.pop(fire_id)
        change.emit(fire.about, FireSettled(fire_id, fire.asked.trigger_id, *outcome))
    return list(fresh.values())


async def _launch(change: Change, tenant_id: int, fires: list[_Fire]) -> None:
    now = await launches.clock(change.db)
    processes = await _processes(change.db, tenant_id, fires)
    fleet = await fleet_store.fleet(change.db, tenant_id)
    planned = [_plan(fire, processes, fleet, now) for fire in fires]
    wishes = [
        (launch, Wish(a.trigger_id, a.strategy, a.count, a.at_most, launch.plan.signatures))
        for (_, a), launch in zip(fires, planned, strict=True)
        if launch.plan
    ]
    tally = await _tally(change.db, [wish for _, wish in wishes])
    for launch, wish in wishes:
        launch.counts = tuple(tally.grant(wish))
        if not any(launch.counts):
            launch.outcome, launch.reason = "skipped", SKIP_REASONS[wish.strategy]
    await launches.store(change, planned, now)
    for (about, asked), launch in zip(fires, planned, strict=True):
        outcome = launch.outcome, sum(launch.counts), launch.reason
        change.emit(about, FireSettled(asked.fire_id, asked.trigger_id, *outcome))


async def _processes(
    db: Connection, tenant_id: int, fires: list[_Fire]
) -> dict[tuple[int, str], Runnable]:
    rows = await db.fetch(
        f"SELECT {Runnable.columns()} FROM process "
        "JOIN unnest($2::bigint[], $3::text[]) AS wanted (folder_id, name_key) "
        "USING (folder_id, name_key) WHERE tenant_id = $1",
        tenant_id,
        *columns(list({fire.process for fire in fires}), 2),
    )
    return {(row["folder_id"], row["name_key"]): Runnable(*row) for row in rows}


def _plan(
    fire: _Fire, processes: Mapping[tuple[int, str], Runnable], fleet: Fleet, now: datetime
) -> Launch:
    asked = fire.asked
    launch = Launch(
        about=fire.about,
        fire_id=asked.fire_id,
        trigger_id=asked.trigger_id,
        trigger=asked.trigger,
        queue=asked.queue,
        scheduled_at=asked.scheduled_at,
    )
    if asked.expires_at and asked.expires_at < now:
        launch.outcome, launch.reason = "misfired", _TOO_LATE
        return launch
    try:
        if (process := processes.get(fire.process)) is None:
            raise not_found("process", asked.process, " Define it, or change the trigger.")
        launch.plan = plans.plan(process, *_options(asked), asked.count, fleet)
    except WorkyardError as error:
        launch.outcome, launch.reason = "failed", error.detail
    return launch


def _options(asked: TriggerFired) -> tuple[JobOptions, Raw]:
    """Triggers differ mostly in their arguments, so the rest is validated once for many fires."""
    fields = (
        {} if asked.options == documents.NULL else documents.decode(asked.options, dict[str, Raw])
    )
    arguments = fields.pop("arguments", documents.EMPTY_OBJECT)
    return _validated(documents.encode(fields)), arguments


@lru_cache(maxsize=32)
def _validated(options: bytes) -> JobOptions:
    try:
        return JobOptions.model_validate_json(options)
    except ValidationError as error:
        raise InvalidError("invalid_request", explain(error.errors())) from None


async def _tally(db: Connection, wishes: list[Wish]) -> Tally:
    tally = Tally()
    for signature, jobs in await db.fetch(
        "SELECT signature, count(*) FROM pending WHERE signature = ANY ($1) GROUP BY signature",
        [s for wish in wishes if wish.strategy == "per_process" for _, s in wish.signatures],
    ):
        tally.pending[signature] = jobs
    for trigger_id, machine, account, jobs in await db.fetch(
        "SELECT trigger_id, target_machine, target_account, count(*) FROM job "
        "WHERE trigger_id = ANY ($1) AND ended_at IS NULL GROUP BY 1, 2, 3",
        [wish.trigger_id for wish in wishes if wish.strategy == "per_trigger"],
    ):
        tally.unfinished.setdefault(trigger_id, Counter())[machine, account] = jobs
    return tally


async def working_time_ended(service: Service, events: list[Envelope]) -> None:
    for event in events:
        ended = documents.decode(event.data, WorkingTimeEnded)
        async with service.change() as change:
            await lock_jobs(change, event.tenant_id)
            jobs = await change.db.fetch(
                "SELECT id, state FROM job "
                "WHERE trigger_id = $1 AND ended_at IS NULL AND tenant_id = $2 AND created_at < $3",
                *(ended.trigger_id, event.tenant_id, ended.at),
            )
            await transitions.stop(change, jobs, "Its trigger's working time ended.")
