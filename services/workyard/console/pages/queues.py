"""Queues with their numbers."""

from functools import partial

from starlette.responses import Response

from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.addresses import path

pages = Pages()


@pages.get("/queues")
async def queues(visit: Visit) -> Response:
    return visit.show("queues", queues=await visit.page("/queue-stats", minutes=0))


async def _switch(verb: str, visit: Visit) -> Response:
    await visit.send("POST", path("queues", visit.name, verb))
    return visit.done(f"{verb.capitalize()}d queue “{visit.name}”.")


for _verb in ("pause", "resume"):
    pages.post(f"/queues/{_verb}")(partial(_switch, _verb))
