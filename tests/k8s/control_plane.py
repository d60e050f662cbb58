"""A real Kubernetes API server and its controllers, on loopback."""

import json
import secrets
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp

from tests.k8s.manifests import rendered
from tests.k8s.tools import certificate, serving
from tests.support.waiting import until
from workyard.servers import free_port

JOBS = "/apis/batch/v1/namespaces/workyard-jobs/jobs"
PODS = "/api/v1/namespaces/workyard-jobs/pods"
SECRETS = "/api/v1/namespaces/workyard-jobs/secrets"
OF_OPERATORS = ("postgresql.cnpg.io", "rabbitmq.com", "monitoring.coreos.com")
MEDIA_TYPES = frozendict(PATCH="application/strategic-merge-patch+json")


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder
        self.certificate = certificate(folder)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex()

    async def call(self, method, path, body=None, media_type=None, **query):
        media_type = media_type or MEDIA_TYPES.get(method, "application/json")
        async with self.http.request(
            method,
            self.url + path,
            data=body and json.dumps(body),
            params=query,
            headers={"Content-Type": media_type},
        ) as reply:
            return reply.status, await reply.json()

    async def ok(self, method, path, body=None, **query):
        status, reply = await self.call(method, path, body, **query)
        assert status < 300, reply["message"]
        return reply

    async def all(self, path, **query):
        return (await self.ok("GET", path, **query))["items"]

    async def apply(self, document):
        version, metadata = document["apiVersion"], document["metadata"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        kinds = (await self.ok("GET", group))["resources"]
        kind = next(each for each in kinds if each["kind"] == document["kind"])
        place = f"/namespaces/{metadata['namespace']}" if kind["namespaced"] else ""
        return await self.ok(
            "PATCH",
            f"{group}{place}/{kind['name']}/{metadata['name']}",
            document,
            media_type="application/apply-patch+yaml",
            fieldManager="test",
            fieldValidation="Strict",
        )

    async def install(self, overlay):
        for document in rendered(overlay):
            if not document["apiVersion"].startswith(OF_OPERATORS):
                await self.apply(document)
        for namespace in ("workyard", "workyard-jobs"):
            account = {"name": "default", "namespace": namespace}
            await self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})

    def kubeconfig(self, name, token):
        cluster = {"server": self.url, "certificate-authority": str(self.certificate[0])}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        (file := self.folder / f"{name}.kubeconfig").write_text(json.dumps(settings))
        return str(file)

    async def kubeconfig_of(self, account):
        path = f"/api/v1/namespaces/workyard/serviceaccounts/{account}/token"
        granted = await self.ok("POST", path, {"spec": {"expirationSeconds": 3600}})
        return self.kubeconfig(account, granted["status"]["token"])

    @asynccontextmanager
    async def api_server(self):
        crt, key = self.certificate
        (tokens := self.folder / "tokens").write_text(f"{self.token},admin,admin,system:masters")

        async def is_ready():
            assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()
            with suppress(aiohttp.ClientError):
                async with self.http.get(f"{self.url}/readyz") as reply:
                    return reply.status == 200

        with serving(
            self.folder,
            "kube-apiserver",
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *(f"--secure-port={self.port}", f"--etcd-servers={self.etcd}"),
            *(f"--tls-cert-file={crt}", f"--tls-private-key-file={key}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *(f"--service-account-issuer={self.url}", f"--token-auth-file={tokens}"),
            "--allow-privileged",  # So that it is the namespace's level that refuses one.
            *("--authorization-mode=RBAC", "--endpoint-reconciler-type=none"),
            *("--service-cluster-ip-range=192.0.2.0/24", f"--kubelet-certificate-authority={crt}"),
        ) as server:
            await until(is_ready, 120)
            yield server

    async def restart_api_server(self):
        await self._api_server.aclose()
        await self._api_server.enter_async_context(self.api_server())

    def controllers(self):
        return serving(
            self.folder,
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig('admin', self.token)}",
            *("--secure-port=0", "--leader-elect=false", "--controllers=job,garbagecollector"),
        )

    @asynccontextmanager
    async def running(self):
        self.etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        trust = ssl.create_default_context(cafile=self.certificate[0])
        with serving(
            self.folder,
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            *(f"--listen-client-urls={self.etcd}", f"--advertise-client-urls={self.etcd}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        ):
            async with (
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(ssl=trust),
                    headers={"Authorization": f"Bearer {self.token}"},
                ) as self.http,
                AsyncExitStack() as self._api_server,
            ):
                await self._api_server.enter_async_context(self.api_server())
                yield self
