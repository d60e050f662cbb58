"""Output that a job sends itself, where its runner cannot read its files."""

from typing import Annotated

from workyard.contracts.errors import ConflictError, ForbiddenError
from workyard.contracts.runners import JobOutput
from workyard.kit.access import Call, allow
from workyard.kit.routing import api_router

routes = api_router("Jobs")


@routes.put("/jobs/{id:id}/output")
async def put_output(
    call: Annotated[Call, allow("worker", in_folder=False)], id: int, body: JobOutput
) -> None:
    """Takes the job's own key. The output stands unless its runner reports another."""
    if call.caller.job_id != id:
        raise ForbiddenError("job_forbidden", f"Only the key of job {id} can set its output.")
    if not await call.service.db.fetchval(
        "UPDATE job SET output = $2 WHERE id = $1 AND ended_at IS NULL RETURNING true",
        *(id, body.output),
    ):
        raise ConflictError("job_ended", f"Job {id} has ended, so its output is final.")
