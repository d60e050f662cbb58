"""The fields of triggers, and of starting a job."""

from typing import get_args

from workyard.console.forms import Field
from workyard.contracts.jobs import Strategy
from workyard.contracts.triggers import OnNonWorkingDay

DESCRIPTION = Field("description", "Description")
PROCESS = Field("process", "Process", "choice", required=True, source="/processes")
COUNT = Field("count", "Number of jobs", "number")
ARGUMENTS = Field("arguments", "Arguments", "json", "A JSON object")

_ZONE = Field("time_zone", "Time zone", "zone", "Empty: the tenant's")
_CALENDAR = Field("calendar", "Calendar", "choice", "Its non-working days", source="/calendars")
_ROBOTS = "Robots, priority and arguments"
_JOBS = (
    Field("target.machine", "Machine", "choice", source="/machines", blank="Any", heading=_ROBOTS),
    Field("target.account", "Account", "choice", source="/accounts", blank="Any"),
    Field("priority", "Priority", "number", "1 to 100. Empty: the process's"),
    ARGUMENTS,
)
_PAIRS = Field("target.pairs", "Pairs", "json", 'Instead: [{"account": "a", "machine": "m"}]')
_TIMERS = (
    Field("stop_after", "Stop after", "duration", "From the job's creation", heading="Time limits"),
    Field("kill_after", "Kill after", "duration", "From the stop"),
    Field("alert_pending_after", "Alert if pending for", "duration"),
    Field("alert_running_after", "Alert if running for", "duration"),
)
_ENDING = (
    Field("stop_outside_working_time", "Stop jobs when working time ends", "flag"),
    Field("disable_at", "Disable at", "time", heading="Switching off"),
    Field("disable_after_faulted_jobs", "Disable after faulted jobs", "number", "In a row"),
)

JOB_START = (PROCESS, COUNT, *_JOBS, _PAIRS, *_TIMERS)

SCHEDULE = (
    Field("cron", "Cron expression", "text", "Quartz or Unix: 0 0 7 ? * MON-FRI", required=True),
    _ZONE,
    _CALENDAR,
    Field(
        "on_non_working_day", "On a non-working day", "choice", options=get_args(OnNonWorkingDay)
    ),
)
TIME_TRIGGER = (
    *(PROCESS, *SCHEDULE, COUNT, DESCRIPTION, *_JOBS, _PAIRS),
    Field(
        "strategy", "Jobs that count", "choice", options=get_args(Strategy), blank="The tenant's"
    ),
    Field("on_misfire", "After missed ticks", "choice", options=("run_once", "skip")),
    *_TIMERS,
    *_ENDING,
)
QUEUE_TRIGGER = (
    PROCESS,
    Field("queue", "Queue", "choice", required=True, source="/queues"),
    Field("min_items", "Items for the first job", "number"),
    Field("max_jobs", "Most jobs at once", "number", "Pending and running together"),
    Field("items_per_job", "Items for each further job", "number"),
    Field("max_wait", "Longest wait", "duration", "An item this old gets a job regardless"),
    *(DESCRIPTION, _ZONE, _CALENDAR, *_JOBS, *_TIMERS, *_ENDING),
)
