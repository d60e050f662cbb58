"""Adding a file's rows to a queue, after a preview.

The file stays in the browser between the two, and is sent for each: any replica can answer.
"""

import asyncio
from typing import Any

from starlette.datastructures import UploadFile
from starlette.responses import Response

from workyard.console.forms import Field, Form
from workyard.console.importing import Import
from workyard.console.routing import Pages
from workyard.console.visit import Visit
from workyard.contracts.errors import InvalidError, WorkyardError
from workyard.contracts.limits import MIB
from workyard.contracts.zones import zone_named
from workyard.files.items import read_items
from workyard.files.options import ItemOptions

pages = Pages()

_FILE_BYTES = 100 * MIB

_BY_NAME = "Empty: found by its name"
_FIELDS = (
    Field("queue", "Queue", "choice", required=True, source="/queues"),
    Field("reference_column", "Reference column", "text", _BY_NAME),
    Field("key_column", "Key column", "text", "A value that is added only once", heading="Options"),
    Field("priority_column", "Priority column", "text", _BY_NAME),
    Field("deadline_column", "Deadline column", "text", _BY_NAME),
    Field("defer_column", "Defer column", "text", _BY_NAME),
    Field("date_order", "Date order", "choice", options=("dmy", "mdy"), blank="As the file shows"),
    Field("time_zone", "Time zone", "zone", "For times without an offset"),
    Field("sheet", "Sheet"),
    Field("encoding", "Encoding", "text", "Such as cp1250"),
    Field("separator", "Separator", "text", "One character, or tab"),
)


def chosen_file(visit: Visit) -> UploadFile:
    file = visit.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InvalidError("no_file", "Choose a file first.")
    return file


@pages.get("/transactions/upload")
async def upload_form(visit: Visit) -> Response:
    form = Form(visit, _FIELDS).fill(visit.asked("queue") | {"time_zone": visit.zone})
    return await form.show("upload", most_bytes=_FILE_BYTES, most_mib=_FILE_BYTES // MIB)


def _options(given: dict[str, Any]) -> ItemOptions:
    try:
        zone = zone_named(given.pop("time_zone", "UTC"))
    except ValueError as error:
        raise InvalidError("unknown_time_zone", str(error)) from None
    return ItemOptions(**given, time_zone=zone)


@pages.post("/transactions/upload", most_bytes=_FILE_BYTES + MIB)
async def upload(visit: Visit) -> Response:
    loop = asyncio.get_running_loop()
    queue, import_id = visit.field("queue"), visit.field("import_id")
    skip_bad_rows = bool(visit.field("skip_bad_rows"))

    def call(*arguments: Any, **params: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(visit.send(*arguments, **params), loop).result()

    def run() -> tuple[Import, bool]:
        if not queue:
            raise InvalidError("no_queue", "Choose a queue.")
        file, options = chosen_file(visit), _options(Form(visit, _FIELDS[1:]).read())
        job = Import(read_items(file.file, file.filename or "", options), call, queue)
        # Only an id that the preview of this very file offered lets its rows in.
        offered = (job.own_id, job.earlier and job.earlier.import_id)
        is_confirmed = import_id in offered and (skip_bad_rows or not job.refused)
        if is_confirmed:
            job.send(import_id, skip_bad_rows=skip_bad_rows)
        return job, is_confirmed

    try:
        job, was_sent = await asyncio.to_thread(run)
    except WorkyardError as error:
        return visit.show("upload_result", error.status, error=error)
    return visit.show("upload_result", error=None, job=job, was_sent=was_sent, queue=queue)
