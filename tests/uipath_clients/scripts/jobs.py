import asyncio
import inspect
import json
import os
import time
import uuid

from uipath.platform import UiPath
from uipath.platform.errors import EnrichedException

sdk = UiPath()
FOLDER = os.environ["UIPATH_FOLDER_PATH"]


async def exercise(suffix):
    async def call(service, name, /, *arguments, **named):
        result = getattr(service, name + suffix)(*arguments, **named)
        return await result if inspect.isawaitable(result) else result

    async def reaches(job, state):
        deadline = time.monotonic() + 30
        while (job := await call(sdk.jobs, "retrieve", job.key)).state != state:
            assert time.monotonic() < deadline, job
            await asyncio.sleep(0.05)
        return job

    folder_key = await call(sdk.folders, "retrieve_key", folder_path=FOLDER)
    job = await call(sdk.processes, "invoke", "echo", {"n": 7}, folder_key=folder_key)
    job = await reaches(job, "Successful")
    assert json.loads(await call(sdk.jobs, "extract_output", job)) == {"n": 7}
    assert job.folder_key == folder_key
    again = await reaches(await call(sdk.jobs, "restart", job_key=job.key), "Successful")
    page = await call(
        sdk.jobs, "list", filter="State eq 'Successful'", orderby="CreationTime desc", top=2
    )
    assert [each.key for each in page.items] == [again.key, job.key]
    assert await call(sdk.jobs, "exists", job.key)
    assert not await call(sdk.jobs, "exists", str(uuid.uuid4()))

    for strategy in ("SoftStop", "Kill"):
        waiting = await reaches(await call(sdk.processes, "invoke", "wait"), "Running")
        await call(sdk.jobs, "stop", job_keys=[waiting.key], strategy=strategy)
        await reaches(waiting, "Stopped")

    # Workyard has neither suspended jobs nor attachments, and says so.
    for name, named in {
        "resume": {"job_id": job.id, "payload": {}},
        "retrieve_api_payload": {"inbox_id": job.key},
        "retrieve_inbox_payload": {"inbox_id": job.key},
        "list_attachments": {"job_key": job.key},
        "link_attachment": {"attachment_key": job.key, "job_key": job.key},
        "create_attachment": {"name": "a", "content": "a", "job_key": job.key},
    }.items():
        try:
            await call(sdk.jobs, name, **named)
            refusal = ""
        except EnrichedException as error:
            refusal = error.response_content
        assert "Workyard does not serve" in refusal, name


asyncio.run(exercise(""))
asyncio.run(exercise("_async"))
