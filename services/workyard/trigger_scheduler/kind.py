"""Time triggers, as the code that is shared with queue triggers sees them."""

from datetime import datetime, timedelta

from asyncpg import Record

from workyard.contracts.events import TriggerFired
from workyard.contracts.triggers import TimeTrigger
from workyard.kit.definitions import Definitions
from workyard.kit.filtering import columns
from workyard.trigger_scheduler import firing, misfires, planning
from workyard.triggers.kind import SEARCHABLE, Kind, Moment


def _run_now(moment: Moment, trigger: Record) -> TriggerFired:
    expires_at = moment.now + timedelta(seconds=moment.service.config.fire_expiry)
    return firing.event_for(moment, trigger, moment.now, expires_at)


TIME = Kind(
    Definitions(
        "time trigger",
        TimeTrigger,
        switch="enabled",
        searchable={**SEARCHABLE, **columns(cron=str, next_fire_at=datetime)},
    ),
    restart=planning.restart,
    run_now=_run_now,
    settled=misfires.absorb,
    alert_codes=(misfires.MISFIRED,),
)
