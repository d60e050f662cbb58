from functools import partial
from pathlib import Path

from workyard.contracts.events import Envelope, FireSettled, JobFinished
from workyard.kit import loops
from workyard.kit.lifecycle import Blueprint
from workyard.kit.service import Service
from workyard.trigger_scheduler import calendars, firing, time_triggers, uploads
from workyard.trigger_scheduler.kind import TIME
from workyard.triggers import metrics, outcomes, upkeep, uses
from workyard.triggers.kind import DUE, TABLES


async def _jobs_finished(service: Service, events: list[Envelope]) -> None:
    await outcomes.count_faults(TIME, service, outcomes.job_ends(events))


BLUEPRINT = Blueprint(
    name="trigger-scheduler",
    migrations=(TABLES, Path(__file__).with_name("migrations")),
    routers=[time_triggers.routes, calendars.routes, calendars.internal, uploads.routes],
    loops=[loops.timer(DUE, firing.fire_due_triggers), *upkeep.loops_for(TIME)],
    handlers={FireSettled: partial(outcomes.settle, TIME), JobFinished: _jobs_finished},
    session=upkeep.SESSION,
    readings=metrics.readings("time_trigger"),
    uses=partial(uses.find, TIME),
)
