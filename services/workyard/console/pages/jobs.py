"""Jobs and their logs, and the processes, machines and accounts that they need."""

import asyncio
from functools import partial
from typing import get_args

from starlette.responses import Response

from workyard.console.forms import Form
from workyard.console.job_fields import JOB_START
from workyard.console.routing import Pages
from workyard.console.visit import Listing, Visit
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode_fields
from workyard.contracts.errors import WorkyardError
from workyard.contracts.jobs import JobState
from workyard.contracts.values import counted

pages = Pages()

_LOG_WAIT_SECONDS = 5


@pages.get("/jobs")
async def jobs(visit: Visit) -> Response:
    filters = visit.asked("state", "process", "trigger")
    found, processes = await asyncio.gather(
        visit.page("/jobs", order="newest", **filters), visit.names("/processes")
    )
    states = get_args(JobState)
    return visit.show("jobs", jobs=found, filters=filters, processes=processes, states=states)


@pages.get("/jobs/{id:int}")
async def show_job(visit: Visit) -> Response:
    job = decode_fields(await visit.link.call("GET", path("jobs", visit.id), folder=None))
    visit.folder = job["folder"]
    return visit.show("job", job=job)


@pages.get("/jobs/{id:int}/log")
async def read_log(visit: Visit) -> Response:
    address, offset = path("jobs", visit.id, "log"), visit.query.get("offset")
    reply = await visit.link.call("GET", address, offset=offset, wait=_LOG_WAIT_SECONDS)
    return Response(reply, media_type="application/json")


async def _end(verb: str, visit: Visit) -> Response:
    job = await visit.send("POST", path("jobs", visit.id, verb))
    return visit.done(f"Job {job['id']} is {job['state']}.")


for _verb in ("stop", "kill"):
    pages.post(f"/jobs/{{id:int}}/{_verb}")(partial(_end, _verb))


@pages.post("/jobs/{id:int}/restart")
async def restart(visit: Visit) -> Response:
    body = {"request_id": visit.field("request_id")}
    job = await visit.send("POST", path("jobs", visit.id, "restart"), body)
    return visit.done(f"Restarted job {visit.id}.", visit.url(path("jobs", job["id"])))


@pages.get("/jobs/start")
async def start_form(visit: Visit) -> Response:
    return await Form(visit, JOB_START).fill(visit.asked("process") | {"count": 1}).show("start")


@pages.post("/jobs/start")
async def start(visit: Visit) -> Response:
    form = Form(visit, JOB_START)
    try:
        body = form.read() | {"request_id": visit.field("request_id")}
        address = path("processes", body.pop("process"), "jobs")
        made = (await visit.send("POST", address, body))["items"]
    except WorkyardError as error:
        return await form.show("start", error)
    to = path("jobs", made[0]["id"]) if len(made) == 1 else "/jobs"
    return visit.done(f"Created {counted(len(made), 'job')}.", visit.url(to))


@pages.get("/processes")
async def processes(visit: Visit) -> Response:
    return visit.show("processes", processes=await visit.page("/processes"))


async def with_hosts(visit: Visit, machines: Listing) -> Listing:
    asked = (visit.first(path("machines", each["name"], "hosts")) for each in machines.rows)
    for machine, hosts in zip(machines.rows, await asyncio.gather(*asked), strict=True):
        machine["hosts"] = hosts.rows
    return machines


@pages.get("/machines")
async def machines(visit: Visit) -> Response:
    return visit.show("machines", machines=await with_hosts(visit, await visit.page("/machines")))


@pages.get("/accounts")
async def accounts(visit: Visit) -> Response:
    return visit.show("accounts", accounts=await visit.page("/accounts"))
