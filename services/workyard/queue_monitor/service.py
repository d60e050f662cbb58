from functools import partial
from pathlib import Path

from workyard.contracts.events import (
    CalendarChanged,
    Envelope,
    FireSettled,
    ItemAdded,
    ItemsReady,
    JobFinished,
)
from workyard.contracts.internal import Thing
from workyard.kit import loops
from workyard.kit.lifecycle import Blueprint
from workyard.kit.service import Service
from workyard.queue_monitor import calendar_copies, evaluating, marks, queue_triggers
from workyard.queue_monitor.kind import QUEUE
from workyard.triggers import metrics, outcomes, upkeep, uses
from workyard.triggers.kind import DUE, TABLES


async def _jobs_finished(service: Service, events: list[Envelope]) -> None:
    ends = outcomes.job_ends(events)
    await outcomes.count_faults(QUEUE, service, ends)
    await marks.jobs_ended(service, ends)


async def _find_uses(service: Service, thing: Thing) -> list[str]:
    if thing.kind == "time_zone":
        await calendar_copies.refresh_tenant(service, thing.tenant_id)
    return await uses.find(QUEUE, service, thing)


BLUEPRINT = Blueprint(
    name="queue-monitor",
    migrations=(TABLES, Path(__file__).with_name("migrations")),
    routers=[queue_triggers.routes],
    loops=[
        loops.timer(DUE, evaluating.evaluate_due_triggers),
        marks.recheck_after_gaps,
        loops.reconciler(calendar_copies.compare_calendars),
        loops.cleanup(marks.forget_ended_jobs),
        *upkeep.loops_for(QUEUE),
    ],
    handlers={
        ItemAdded: marks.items_came,
        ItemsReady: marks.items_came,
        JobFinished: _jobs_finished,
        FireSettled: partial(outcomes.settle, QUEUE),
        CalendarChanged: calendar_copies.calendars_changed,
    },
    session=upkeep.SESSION,
    readings=metrics.readings("queue_trigger"),
    uses=_find_uses,
)
