"""Alerts, dead letters and the audit trail."""

from starlette.responses import Response

from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.addresses import path

pages = Pages()

_KEEPERS = ("item-state", "trigger-scheduler", "queue-monitor", "job-allocator", "activity")


@pages.get("/alerts")
async def alerts(visit: Visit) -> Response:
    filters = {"state": "open"} | visit.asked("state", "severity")
    return visit.show("alerts", alerts=await visit.page("/alerts", folder=None, **filters))


@pages.post("/alerts/{id:int}/resolve")
async def resolve(visit: Visit) -> Response:
    await visit.send("POST", path("alerts", visit.id, "resolve"))
    return visit.done("Resolved the alert.")


@pages.get("/dead-letters")
async def dead_letters(visit: Visit) -> Response:
    letters = await visit.page("/dead-letters", **visit.asked("service"))
    return visit.show("dead_letters", letters=letters, keepers=_KEEPERS)


@pages.get("/dead-letters/{id:int}/body")
async def download(visit: Visit) -> Response:
    address = path("dead-letters", visit.id, "body")
    body = await visit.link.call("GET", address, **visit.asked("service"))
    headers = {"Content-Disposition": f'attachment; filename="dead-letter-{visit.id}.txt"'}
    return Response(body, headers=headers, media_type="application/octet-stream")


@pages.post("/dead-letters/{id:int}/replay")
async def replay(visit: Visit) -> Response:
    await visit.send("POST", path("dead-letters", visit.id, "replay"), **visit.asked("service"))
    return visit.done("Replayed the message.")


@pages.post("/dead-letters/{id:int}/discard")
async def discard(visit: Visit) -> Response:
    await visit.send("DELETE", path("dead-letters", visit.id), **visit.asked("service"))
    return visit.done("Discarded the message.")


@pages.get("/audit")
async def audit(visit: Visit) -> Response:
    filters = visit.asked("user", "kind", "name")
    return visit.show("audit", entries=await visit.page("/audit", folder=None, **filters))
