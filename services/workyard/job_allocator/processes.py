"""Processes: the commands that jobs run."""

from typing import Annotated

from fastapi import Query

from workyard.contracts.documents import encode
from workyard.contracts.jobs import Process, ProcessSpec
from workyard.contracts.models import ListQuery, Name, Page
from workyard.job_allocator import redefinition, transitions, troubles
from workyard.job_allocator.coordination import lock_definitions
from workyard.kit.access import Admin, Call, Viewer
from workyard.kit.definitions import Definitions, hide_private
from workyard.kit.filtering import columns
from workyard.kit.routing import api_router

routes = api_router("Processes")
processes = Definitions("process", Process, searchable=columns(runtime=str, priority=int))
_PROGRAM = {"command", "cwd", "env", "image", "resources", "uipath_variables"}


def _for_caller(call: Call, process: Process) -> Process:
    if call.caller.role == "admin":
        return process
    return process.model_copy(update=hide_private({"env": process.env}))


@routes.get("/processes")
async def list_processes(call: Viewer, query: Annotated[ListQuery, Query()]) -> Page[Process]:
    page = await processes.page(call, query)
    page.items = [_for_caller(call, process) for process in page.items]
    return page


@routes.get("/processes/{name}")
async def get_process(call: Viewer, name: Name) -> Process:
    """Only admins see the values of `env`."""
    return _for_caller(call, await processes.get(call, name))


@routes.put("/processes/{name}")
async def put_process(call: Admin, name: Name, spec: ProcessSpec) -> Process:
    """Pending jobs will run the new command, with the arguments and priority that they have."""
    async with call.service.change() as change:
        await lock_definitions(change, call.tenant.id)
        old = await processes.lookup(change.db, call, name)
        row, _ = await processes.save(
            change,
            call,
            name,
            spec,
            runtime=spec.runtime,
            priority=spec.priority,
            arguments=spec.arguments,
            program=encode(spec.model_dump(include=_PROGRAM)),
        )
        if old and old["runtime"] != spec.runtime:
            await change.db.execute(
                "UPDATE pending SET runtime = $3 WHERE tenant_id = $1 AND process_id = $2",
                *(call.tenant.id, row["id"], spec.runtime),
            )
            await redefinition.reconsider(change, call.tenant.id)
    return processes.show(call, row)


@routes.delete("/processes/{name}")
async def delete_process(call: Admin, name: Name) -> None:
    """Its pending jobs are stopped, and its running jobs carry on."""
    row = await processes.find(call.service.db, call, name)
    await redefinition.refuse_if_triggers_use(call, "process", row)
    async with call.service.change() as change:
        await lock_definitions(change, call.tenant.id)
        row = await processes.delete(change, call, name)
        pending = await change.db.fetchval(
            "SELECT ARRAY(SELECT id FROM pending WHERE tenant_id = $1 AND process_id = $2)",
            *(call.tenant.id, row["id"]),
        )
        await transitions.end(change, pending, "stopped", "Its process was deleted.")
        if row["faulted_at"]:
            change.clear_alert(call.about(row["name"]), troubles.JOB_FAULTED)
