from pathlib import Path

from workyard.contracts.events import TriggerFired, TriggerRetargeted, WorkingTimeEnded
from workyard.job_allocator import (
    accounts,
    fires,
    internal,
    jobs,
    losses,
    machines,
    metrics,
    outputs,
    polls,
    processes,
    reports,
    retargeting,
    retention,
    starts,
    timers,
)
from workyard.job_allocator.coordination import HOSTS, TIMERS
from workyard.kit import loops
from workyard.kit.lifecycle import Blueprint

BLUEPRINT = Blueprint(
    name="job-allocator",
    migrations=Path(__file__).with_name("migrations"),
    routers=[
        each.routes
        for each in (polls, reports, outputs, jobs, starts, processes, machines, accounts, internal)
    ],
    loops=[
        loops.timer(TIMERS, timers.run_due_timers),
        loops.timer(HOSTS, losses.lose_silent_hosts),
        loops.cleanup(retention.forget_history),
    ],
    handlers={
        TriggerFired: fires.fired,
        WorkingTimeEnded: fires.working_time_ended,
        TriggerRetargeted: retargeting.retargeted,
    },
    # A plan made while a table was small would be kept after a burst of jobs has filled it.
    session={"enable_seqscan": "off", "enable_bitmapscan": "off"},
    readings=metrics.READINGS,
    uses=internal.find_uses,
)
