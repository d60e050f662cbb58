"""How the folder is doing, on one page."""

import asyncio

from starlette.responses import Response

from workyard.console import charts
from workyard.console.pages.jobs import with_hosts
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.filters import Comparison, write_condition

pages = Pages()

_ROWS = 6
_WILL_FIRE = write_condition(Comparison("next_fire_at", "ne", None))


@pages.get("/")
async def overview(visit: Visit) -> Response:
    queues, coming, machines, alerts, missed, at_risk = await asyncio.gather(
        visit.first("/queue-stats", minutes=charts.MINUTES),
        visit.first("/time-triggers", _ROWS, where=_WILL_FIRE, sort="next_fire_at"),
        visit.first("/machines", _ROWS),
        visit.first("/alerts", _ROWS, state="open", folder=None),
        visit.first("/alerts", state="open", code="deadline_missed"),
        visit.first("/alerts", state="open", code="deadline_at_risk"),
    )
    return visit.show(
        "overview",
        queues=queues,
        chart=charts.throughput(queues.rows),
        coming=coming.rows,
        machines=await with_hosts(visit, machines),
        alerts=alerts,
        risks={alert["subject"]: alert["code"] for alert in at_risk.rows + missed.rows},
    )
