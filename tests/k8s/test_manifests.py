import asyncpg
import pytest
from yarl import URL

from tests.k8s.control_plane import ControlPlane
from tests.k8s.manifests import OVERLAYS, ROOT, environment, new_secrets, of_kind, rendered
from tests.k8s.tools import run, tool
from tests.support.deployment import SERVICES
from workyard.contracts.addresses import API, PATHS

WORKLOADS = ("Deployment", "StatefulSet", "Job")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("overlay", OVERLAYS)
async def test_the_api_server_takes_every_object_and_pod_but_no_privileged_one(overlay, tmp_path):
    async with ControlPlane(tmp_path).running() as plane:
        await plane.install(overlay)
        await plane.install(overlay)
        for secret in new_secrets(overlay):
            await plane.apply(secret)

        workloads = of_kind(overlay, *WORKLOADS)
        assert workloads.keys() >= {*SERVICES, "runner", "migrate"}
        pods = "/api/v1/namespaces/workyard/pods"
        for name, workload in workloads.items():
            spec = workload["spec"]["template"]["spec"]
            claims = [
                {"name": each["metadata"]["name"], "persistentVolumeClaim": {"claimName": name}}
                for each in workload["spec"].get("volumeClaimTemplates", ())
            ]
            spec = spec | {"volumes": [*spec.get("volumes", ()), *claims]}
            await plane.ok("POST", pods, {"metadata": {"name": name}, "spec": spec}, dryRun="All")

        container = {"name": "root", "image": "any", "securityContext": {"privileged": True}}
        pod = {"metadata": {"name": "root"}, "spec": {"containers": [container]}}
        for namespace in of_kind(overlay, "Namespace"):
            path = f"/api/v1/namespaces/{namespace}/pods"
            status, refusal = await plane.call("POST", path, pod, dryRun="All")
            assert status == 403
            assert 'violates PodSecurity "restricted' in refusal["message"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_no_secret_is_in_git_and_each_run_of_the_script_makes_others(overlay):
    assert of_kind(overlay, "Secret") == {}
    for one, other in zip(new_secrets(overlay), new_secrets(overlay), strict=True):
        assert one["stringData"] != other["stringData"]


def test_the_ingress_sends_item_routes_to_item_state_and_private_paths_nowhere():
    [rule] = of_kind("production", "Ingress")["workyard"]["spec"]["rules"]
    routes = {each["path"]: each["backend"]["service"]["name"] for each in rule["http"]["paths"]}
    direct = {f"{API}/{each}": "item-state" for each in PATHS["item-state"]}
    del direct[f"{API}/dead-letters"]  # Every service has some.
    assert routes == direct | {"/": "gateway", "/metrics": "nowhere", "/internal": "nowhere"}
    assert "selector" not in of_kind("production", "Service")["nowhere"]["spec"]


def test_the_database_has_connections_for_the_most_replicas_during_a_rollout():
    scalers = of_kind("production", "HorizontalPodAutoscaler")
    pods = {
        name: scalers[name]["spec"]["maxReplicas"] if name in scalers else 2 for name in SERVICES
    }
    pools = sum((count + 1) * (2 if name == "gateway" else 1) for name, count in pods.items())
    settings = of_kind("production", "Cluster")["postgres"]["spec"]["postgresql"]["parameters"]
    assert pools * 11 < int(settings["max_connections"])


async def test_the_dev_database_gives_each_service_its_role(deployment):
    sources = {each["metadata"]["name"]: each["stringData"] for each in new_secrets("dev")}
    [server] = of_kind("dev", "StatefulSet")["postgres"]["spec"]["template"]["spec"]["containers"]
    script = ROOT / "k8s/overlays/dev/roles.sql"
    options = ("-X", "-v", "ON_ERROR_STOP=1", "-f", script, deployment.database_url)
    run(tool("psql"), *options, env=environment(server, sources))

    logins = [sources[f"database-{service}"] for service in SERVICES]
    for login in logins:
        url = URL(deployment.database_url).with_user(login["username"])
        async with deployment.sql(url=str(url.with_password(login["password"]))) as db:
            own = "tenancy" if login["username"] == "gateway" else login["username"]
            await db.execute(f"CREATE TABLE {own}.mine ()")
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await db.execute("CREATE SCHEMA more")
    async with deployment.sql() as db:
        roles = ", ".join(login["username"] for login in logins)
        await db.execute(f"DROP OWNED BY {roles} CASCADE; DROP ROLE {roles}")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_selector_of_a_service_or_budget_matches_a_pod(overlay):
    pods = [
        w["spec"]["template"]["metadata"]["labels"] for w in of_kind(overlay, *WORKLOADS).values()
    ]
    for each in rendered(overlay):
        if each["kind"] in ("Service", "PodDisruptionBudget", "PodMonitor") and (
            each["metadata"]["name"] not in ("nowhere", "rabbitmq")
        ):
            selector = each["spec"]["selector"]
            wanted = selector.get("matchLabels", selector)
            assert any(wanted.items() <= labels.items() for labels in pods), each["metadata"]
