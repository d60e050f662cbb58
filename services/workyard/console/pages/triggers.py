"""Triggers of both kinds: lists, one trigger with its fires, and the preview of a schedule."""

import asyncio
from functools import partial

from starlette.responses import Response

from workyard.console.forms import Form
from workyard.console.job_fields import SCHEDULE
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.addresses import path
from workyard.contracts.errors import WorkyardError
from workyard.contracts.values import counted
from workyard.contracts.zones import zone_named

pages = Pages()


async def _list(kind: str, visit: Visit) -> Response:
    return visit.show("triggers", kind=kind, triggers=await visit.page(f"/{kind}"))


async def _show(kind: str, visit: Visit) -> Response:
    trigger, explanation, fires = await asyncio.gather(
        visit.get(path(kind, visit.name)),
        visit.get(path(kind, visit.name, "explain")),
        visit.page(path(kind, visit.name, "fires"), **visit.asked("outcome")),
    )
    return visit.show("trigger", kind=kind, trigger=trigger, explanation=explanation, fires=fires)


async def _switch(kind: str, verb: str, visit: Visit) -> Response:
    await visit.send("POST", path(kind, visit.name, verb))
    return visit.done(f"{verb.capitalize()}d “{visit.name}”.")


async def _run(kind: str, visit: Visit) -> Response:
    body = {"request_id": visit.field("request_id")}
    fire = await visit.send("POST", path(kind, visit.name, "run"), body)
    if fire["outcome"] is None:
        return visit.done("Fired. The outcome will appear in the record of fires.")
    if fire["outcome"] == "launched":
        return visit.done(f"Launched {counted(fire['jobs'], 'job')}.")
    return visit.done(f"{fire['outcome'].capitalize()}. {fire['reason']}", well=False)


@pages.post("/time-triggers/preview")
async def preview(visit: Visit) -> Response:
    if not visit.field("cron").strip():
        return visit.show("schedule", preview=None, error=None)
    try:
        question = Form(visit, SCHEDULE).read()
        answer = await visit.send("POST", "/cron/preview", question)
    except WorkyardError as error:
        return visit.show("schedule", preview=None, error=error)
    zone = question.get("time_zone") or (await visit.get("/settings"))["time_zone"]
    return visit.show("schedule", preview=answer, zone=zone_named(zone), error=None)


for _kind in ("time-triggers", "queue-triggers"):
    pages.get(f"/{_kind}")(partial(_list, _kind))
    pages.get(f"/{_kind}/show")(partial(_show, _kind))
    pages.post(f"/{_kind}/run")(partial(_run, _kind))
    for _verb in ("enable", "disable"):
        pages.post(f"/{_kind}/{_verb}")(partial(_switch, _kind, _verb))
