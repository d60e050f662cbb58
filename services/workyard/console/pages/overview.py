"""How the folder is doing, on one page."""

import asyncio
from datetime import datetime

from starlette.responses import Response

from workyard.console import charts
from workyard.console.pages.jobs import with_hosts
from workyard.console.routing import Pages
from workyard.console.visit import Visit

pages = Pages()

_ROWS = 6


@pages.get("/")
async def overview(visit: Visit) -> Response:
    queues, triggers, machines, alerts, missed, at_risk = await asyncio.gather(
        visit.first("/queue-stats", minutes=charts.MINUTES),
        visit.first("/time-triggers", enabled=True),
        visit.first("/machines", _ROWS),
        visit.first("/alerts", _ROWS, state="open", folder=None),
        visit.first("/alerts", state="open", code="deadline_missed"),
        visit.first("/alerts", state="open", code="deadline_at_risk"),
    )
    # The API lists triggers by id only.
    coming = [trigger for trigger in triggers.rows if trigger["next_fire_at"]]
    coming.sort(key=lambda trigger: datetime.fromisoformat(trigger["next_fire_at"]))
    return visit.show(
        "overview",
        queues=queues,
        chart=charts.throughput(queues.rows),
        coming=coming[:_ROWS],
        machines=await with_hosts(visit, machines),
        alerts=alerts,
        risks={alert["subject"]: alert["code"] for alert in at_risk.rows + missed.rows},
    )
