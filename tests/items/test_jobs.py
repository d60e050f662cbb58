"""What a job's end does to its items and its key. The test plays the runner."""

from tests.items.queue_api import QueueApi
from tests.support.api import unique
from tests.support.waiting import until


async def test_a_job_that_ends_abandons_what_it_holds_and_loses_its_key(queue, yard):
    machine, identity = unique("machine"), {"host": "h", "connection": unique("connection")}
    await yard.put(f"/machines/{machine}", folders=[yard.folder], slots={machine: 1})
    await yard.put("/processes/p", command=["true"], runtime=machine)
    await yard.post("/processes/p/jobs")
    [job] = (await yard.post(f"/machines/{machine}/poll", wait=20, **identity))["start"]
    as_job = QueueApi(type(yard)(yard.deployment, job["key"], yard.tenant, yard.folder), queue.name)
    await queue.add_many([{}] * 3)
    done, held = await as_job.claim(2)
    await as_job.finish(done)

    await yard.post(
        f"/jobs/{job['id']}/finish", connection=identity["connection"], state="successful"
    )

    abandoned = await yard.wait_for(f"/items/{held['id']}", status="abandoned")
    assert [item["id"] for item in await queue.items(job_id=job["id"])] == [done["id"], held["id"]]
    assert await queue.items(job_id=job["id"], status="abandoned") == [abandoned]

    async def refused():
        return (await as_job.api.call("POST", f"{queue.path}/claim", {"limit": 0})).status == 401

    await until(refused)
    assert await queue.stats("new", "successful") == (1, 1)
