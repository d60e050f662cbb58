"""The real runner, with its own role, on a real API server and Job controller."""

import json
import signal
from base64 import b64encode

import pytest

from tests.jobs.support import define_process, ended, printed, start
from tests.k8s.control_plane import JOBS, PODS, SECRETS, ControlPlane
from tests.k8s.kubelet import Kubelet
from tests.k8s.manifests import environment, of_kind
from tests.support.deployment import clean_environment
from tests.support.waiting import until
from workyard.servers import free_port

pytestmark = pytest.mark.timeout(300)

WAITS = 'echo ready; until [ -e "$GO" ]; do sleep 0.05; done; echo done'


@pytest.fixture(scope="module")
async def plane(tmp_path_factory):
    async with ControlPlane(tmp_path_factory.mktemp("cluster")).running() as plane:
        await plane.install("production")
        with plane.controllers():
            yield plane


@pytest.fixture(scope="module")
async def kubelet(plane):
    async with Kubelet(plane).running() as kubelet:
        yield kubelet


async def run_runner(api, plane, *options, account="runner"):
    await api.put("/machines/kubernetes", slots={"unattended": 10})
    template = of_kind("production", "Deployment")["runner"]["spec"]["template"]
    [container] = template["spec"]["containers"]
    sources = {"runner": {"key": (await api.with_key("runner")).key}}
    env = environment(container, sources, template["metadata"]["annotations"])
    env = clean_environment() | env | {"WORKYARD_URL": api.deployment.url, "REGION": "north"}
    options = (*options, "--kubeconfig", await plane.kubeconfig_of(account))
    return await api.deployment.run([*container["args"], *options], env).start()


@pytest.fixture(scope="module")
async def api(shared):
    return await shared.tenant()


@pytest.fixture(scope="module", autouse=True)
async def runner(api, plane):
    runner = await run_runner(api, plane)
    yield runner
    await runner.kill()
    api.deployment.check_logs()


async def launch(api, script, arguments=None, **fields):
    await define_process(api, script=script, **fields)
    [job] = await start(api, arguments=arguments or {})
    return job


async def running(api, kubelet, script, **fields):
    job = await launch(api, script, **fields)
    pod = await (await kubelet.pod_of(job)).start()
    assert await printed(api, job) == "ready\n"
    return job, pod


async def nothing_is_left(plane, job):
    async def is_clean():
        left = [
            each["metadata"]["name"] for kind in (JOBS, SECRETS) for each in await plane.all(kind)
        ]
        return not any(name.startswith(f"workyard-job-{job['id']}-") for name in left)

    await until(is_clean, 60)


async def test_a_job_gets_its_settings_and_returns_its_log_and_output(api, plane, kubelet):
    erp = {"metadata": {"name": "erp"}, "data": {"password": b64encode(b"s3cret").decode()}}
    await plane.ok("POST", SECRETS, erp)
    arguments = {"text": "x" * (2**20 - len('{"text":""}'))}
    await api.put(
        "/processes/copy",
        command=[
            *(
                "sh",
                "-c",
                'echo $0 $A $B $C; cp "$WORKYARD_ARGUMENTS_FILE" "$WORKYARD_OUTPUT_FILE"',
            ),
            "$(A)$$",
        ],
        env={
            "A": "literal",
            "B": {"secret": "erp", "key": "password"},
            "C": {"from_host": "REGION"},
        },
        image="robots:7",
        resources={"limits": {"memory": "1Gi", "cpu": 2}},
    )
    body = json.dumps({"arguments": arguments}, separators=",:")
    [job] = (await api.ok("POST", "/processes/copy/jobs", body))["items"]
    pod = await kubelet.pod_of(job)

    [made] = await plane.all(JOBS, labelSelector=f"workyard/job-id={job['id']}")
    assert made["spec"]["backoffLimit"] == 0
    assert all("value" not in variable for variable in pod.main["env"])
    assert pod.main["image"] == "robots:7"
    assert pod.main["resources"]["limits"] == {"memory": "1Gi", "cpu": "2"}
    assert pod.sidecar["image"] == "registry.example.com/workyard:0.1.0"

    await (await pod.start()).run_to_end()
    job = await ended(api, job)
    assert (job["state"], job["exit_code"], job["output"]) == ("successful", 0, arguments)
    assert await printed(api, job) == "$(A)$$ literal s3cret north\n"
    await nothing_is_left(plane, job)


@pytest.mark.parametrize(
    ("script", "end", "reason"),
    [
        ("exit 3", {}, "exited with code 3"),
        ('echo { > "$WORKYARD_OUTPUT_FILE"', {}, "not valid JSON"),
        ("kill -9 $$", {"reason": "OOMKilled"}, "ran out of memory"),
        (
            "true",
            {"conditions": [{"type": "DisruptionTarget", "status": "True", "message": "Drain"}]},
            "evicted. Drain",
        ),
    ],
)
async def test_a_bad_end_faults_the_job_with_its_reason(api, kubelet, script, end, reason):
    job = await launch(api, script)
    await (await (await kubelet.pod_of(job)).start()).run_to_end(**end)
    job = await ended(api, job)
    assert job["state"] == "faulted"
    assert reason in job["reason"]


async def test_an_image_that_cannot_be_pulled_faults_the_job_and_never_starts_later(api, kubelet):
    job = await launch(api, "true", image="typo")
    pod = await kubelet.pod_of(job)
    await pod.report("Pending", {"waiting": {"reason": "ImagePullBackOff", "message": "No typo"}})
    job = await ended(api, job)
    assert job["reason"] == "Its image cannot be pulled. ImagePullBackOff: No typo"
    assert "deletionTimestamp" in await pod.metadata()


async def test_an_eviction_faults_a_job_that_exits_cleanly(api, plane, kubelet):
    job, pod = await running(
        api, kubelet, "trap 'exit 0' TERM; echo ready; while sleep 0.05; do :; done"
    )
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
    await plane.ok(
        "POST", f"{pod.path}/eviction", eviction | {"metadata": {"name": pod.folder.name}}
    )
    await pod.run_to_end()
    job = await ended(api, job)
    assert (job["state"], job["exit_code"]) == ("faulted", 0)
    assert "EvictionByEvictionAPI" in job["reason"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}, "Kubernetes refused"),
        ({"env": {"A": {"secret": "workyard-job-1-a-variables", "key": "1"}}}, "another job"),
        ({"env": {"A": {"from_host": "WORKYARD_KEY"}}}, "never gets"),
    ],
)
async def test_a_job_that_cannot_be_made_faults(api, fields, reason):
    assert reason in (await ended(api, await launch(api, "true", **fields)))["reason"]


async def test_a_job_that_obeys_a_stop_succeeds_with_its_output(api, kubelet):
    script = """trap '[ -e "$WORKYARD_STOP_FILE" ] && echo 7 > "$WORKYARD_OUTPUT_FILE"; exit' TERM
                echo ready; while sleep 0.05; do :; done"""
    job, pod = await running(api, kubelet, script)
    await api.post(f"/jobs/{job['id']}/stop")
    await pod.run_to_end()
    job = await ended(api, job)
    assert (job["state"], job["output"]) == ("successful", 7)


async def test_a_kill_ends_a_job_that_ignores_a_stop(api, kubelet):
    job, pod = await running(api, kubelet, "trap '' TERM; echo ready; exec sleep 600")
    await api.post(f"/jobs/{job['id']}/stop")

    async def grace():
        return (await pod.metadata()).get("deletionGracePeriodSeconds")

    assert await until(grace) > 24 * 3600
    await api.post(f"/jobs/{job['id']}/kill")
    await pod.run_to_end()
    job = await ended(api, job)
    assert (job["state"], job["exit_code"]) == ("stopped", 137)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_a_restarted_runner_picks_up_its_jobs(api, plane, kubelet, runner, tmp_path, how):
    gates = tmp_path / "early", tmp_path / "late"
    (early, early_pod), (late, late_pod) = [
        await running(api, kubelet, WAITS, env={"GO": str(gate)}) for gate in gates
    ]
    assert await runner.stop(how) == (0 if how == signal.SIGTERM else -how)
    gates[0].touch()
    await early_pod.run_to_end()

    await runner.start()
    assert (await ended(api, early))["state"] == "successful"
    gates[1].touch()
    await late_pod.run_to_end()
    assert (await ended(api, late))["state"] == "successful"
    assert [await printed(api, job) for job in (early, late)] == ["ready\ndone\n"] * 2


async def test_a_runner_leaves_other_tenants_jobs_and_gives_up_one_that_never_starts(
    api, tenant, plane, kubelet, tmp_path
):
    job, pod = await running(api, kubelet, WAITS, env={"GO": str(tmp_path / "go")})
    other = await run_runner(tenant, plane, "--start-timeout", "1")
    unscheduled = await ended(tenant, await launch(tenant, "true"))
    await other.stop()
    assert "did not start within 1 seconds" in unscheduled["reason"]

    (tmp_path / "go").touch()
    await pod.run_to_end()
    assert (await ended(api, job))["state"] == "successful"


async def test_a_runner_without_the_role_says_so_and_exits(tenant, plane):
    runner = await run_runner(tenant, plane, account="default")
    assert await until(runner.child.poll) == 1
    assert 'cannot list resource "jobs"' in runner.log_file.read_text()


async def test_a_runner_that_is_still_waiting_for_workyard_obeys_a_signal(tenant, plane):
    await (runner := await run_runner(tenant, plane)).kill()
    runner.env["WORKYARD_URL"] = f"http://127.0.0.1:{free_port()}"
    await runner.start()
    await until(lambda: runner.lines("runner.outage_started"))
    assert await runner.stop() == 0


async def test_a_job_outlives_a_restart_of_the_api_server(api, plane, kubelet, tmp_path):
    job, pod = await running(api, kubelet, WAITS, env={"GO": str(tmp_path / "go")})
    await plane.restart_api_server()
    (tmp_path / "go").touch()
    await pod.run_to_end()
    assert (await ended(api, job))["state"] == "successful"
    assert await printed(api, job) == "ready\ndone\n"
    assert len(await plane.all(PODS, labelSelector=f"workyard/job-id={job['id']}")) <= 1
