"""Who may see and do what."""

import pytest

from tests.jobs.support import Robot, define_machine, define_process, ids, new_id, start

ROLES = ("operator", "reviewer", "viewer", "producer", "worker", "runner")
READERS = {"operator", "reviewer", "viewer"}
BESIDES_ADMIN = {
    "GET /jobs": READERS,
    "GET /jobs/0": READERS,
    "GET /jobs/0/log": READERS,
    "GET /processes": READERS,
    "GET /machines/none/hosts": READERS,
    "PUT /processes/none": set(),
    "PUT /machines/none": set(),
    "DELETE /accounts/none": set(),
    "POST /processes/none/jobs": {"operator"},
    "POST /jobs/0/stop": {"operator"},
    "POST /jobs/0/kill": {"operator"},
    "POST /jobs/0/restart": {"operator"},
    "POST /machines/none/poll": {"runner"},
    "POST /jobs/0/log": {"runner"},
    "POST /jobs/0/finish": {"runner"},
}


async def test_each_route_admits_its_roles(yard):
    keys = {role: await yard.with_key(role) for role in ROLES}

    for route, allowed in BESIDES_ADMIN.items():
        replies = {role: await api.call(*route.split()) for role, api in keys.items()}
        assert {role for role, reply in replies.items() if reply.status != 403} == allowed, route


async def test_only_admins_see_the_values_of_variables(yard):
    await define_process(yard, env={"MODE": "live", "PASSWORD": {"from_host": "SAP"}})
    operator = await yard.with_key("operator")

    hidden = {"MODE": "(hidden)", "PASSWORD": {"from_host": "SAP"}}
    assert (await operator.get("/processes/book"))["env"] == hidden
    assert (await operator.all("/processes"))[0]["env"] == hidden
    assert (await yard.get("/processes/book"))["env"]["MODE"] == "live"


@pytest.mark.parametrize("outsider", ["folder", "tenant"])
async def test_a_job_does_not_exist_for_another_folder_or_tenant(yard, robot, outsider):
    [job] = await start(yard)
    await robot.take()
    if outsider == "tenant":
        other = await yard.deployment.tenant()
    else:
        other = await yard.new_folder()
        other = await other.with_key("admin", folders=[other.folder])
    mine = {"connection": robot.connection}

    for method, tail, body in [
        ("GET", "", None),
        ("GET", "/log", None),
        *(("POST", f"/{order}", None) for order in ("stop", "kill", "restart")),
        ("POST", "/log", mine | {"offset": 0, "text": "x"}),
        ("POST", "/finish", mine | {"state": "faulted"}),
    ]:
        assert (await other.refused(method, f"/jobs/{job['id']}{tail}", body))["status"] == 404
    assert (await other.refused("GET", f"/machines/{robot.machine}"))["status"] == 404
    assert robot.machine not in [machine["name"] for machine in await other.all("/machines")]


async def test_a_key_for_one_folder_meets_only_its_jobs_on_a_shared_machine(yard, book):
    other = await yard.new_folder()
    await define_process(other)
    machine = await define_machine(yard, 2, folders=[yard.folder, other.folder])
    [foreign], [own] = await start(other), await start(yard)
    limited = await yard.with_key("admin", folders=[yard.folder])
    unlimited = Robot(yard, machine)

    assert await Robot(limited, machine).take() == [own["id"]]
    assert await unlimited.take() == [foreign["id"]]
    assert (await Robot(limited, machine, unlimited.host).refusal())["status"] == 403
    assert [host["running"] for host in await limited.all(f"/machines/{machine}/hosts")] == [1, 0]
    assert (await limited.get(f"/machines/{machine}"))["folders"] == [yard.folder]
    assert (await limited.refused("PUT", f"/machines/{machine}", {}))["status"] == 403


async def test_other_services_learn_which_jobs_are_unfinished(yard, triggers):
    await triggers.fire(3)
    stopped, *unfinished = ids(await yard.all("/jobs"))
    await yard.post(f"/jobs/{stopped}/stop")
    deployment, unknown = yard.deployment, new_id()
    base = f"{deployment.url}/internal/job-allocator"
    headers = {"Authorization": f"Bearer {deployment.sign(role='service', user='test')}"}

    asked = {"ids": [stopped, *unfinished, unknown]}
    async with deployment.http.post(f"{base}/ended", json=asked, headers=headers) as reply:
        assert await reply.json() == {"ids": [stopped, unknown]}
    path = f"{base}/triggers/{triggers.trigger_id}/unfinished"
    async with deployment.http.get(path, headers=headers) as reply:
        assert await reply.json() == {"count": 2}
