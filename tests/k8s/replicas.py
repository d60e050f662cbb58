"""The production overlay's Deployments as processes, behind Services that follow their probes."""

import asyncio
import itertools
import ssl
from contextlib import AsyncExitStack, suppress

import aiohttp
from yarl import URL

from tests.k8s.manifests import environment, new_secrets, of_kind
from tests.k8s.tools import certificate
from tests.support.deployment import SERVICES
from tests.support.waiting import until
from workyard.servers import free_port

OVERLAY = "production"


async def _copy(source, sink):
    with suppress(OSError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()
    sink.close()


async def _relay(reader, writer, port):
    try:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        writer.close()
    else:
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


class Replicas(AsyncExitStack):
    def __init__(self, deployment):
        super().__init__()
        self.deployment = deployment
        self.endpoints = {name: [] for name in SERVICES}
        self._turns = itertools.count()

    async def prepare(self):
        """Do the operators' part: roles, schemas, TLS and the broker's Secret."""
        self.sources = {s["metadata"]["name"]: s["stringData"] for s in new_secrets(OVERLAY)}
        self.sources |= {name: m["data"] for name, m in of_kind(OVERLAY, "ConfigMap").items()}
        self.deployment.secret = self.sources["workyard"]["WORKYARD_SECRET"]
        async with self.deployment.sql() as db:
            for role in of_kind(OVERLAY, "Cluster")["postgres"]["spec"]["managed"]["roles"]:
                password = self.sources[role["passwordSecret"]["name"]]["password"]
                await db.execute(f"CREATE ROLE {role['name']} LOGIN PASSWORD '{password}'")
                self.push_async_callback(self._drop, role["name"])
            for schema in of_kind(OVERLAY, "Database")["workyard"]["spec"]["schemas"]:
                await db.execute(f"CREATE SCHEMA {schema['name']} AUTHORIZATION {schema['owner']}")

        self.authority, key = certificate(self.deployment.folder)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.authority, key)
        database, broker = URL(self.deployment.database_url), URL(self.deployment.amqp_url)

        async def to_database(reader, writer):
            await reader.readexactly(8)  # PostgreSQL's request for TLS
            writer.write(b"S")
            await writer.start_tls(tls)
            await _relay(reader, writer, database.port)

        port = await self._listen(to_database, free_port())
        self.addresses = {"postgres-rw:5432/workyard": f"127.0.0.1:{port}{database.path}"}
        port = await self._listen(lambda *ends: _relay(*ends, broker.port), free_port(), ssl=tls)
        secure = broker.with_scheme("amqps").with_port(port)
        self.sources["rabbitmq-default-user"] = {"connection_string": str(secure)}
        for name in SERVICES:
            port = await self._listen(self._service(name), self.deployment.ports[name])
            self.addresses[f"//{name}:8640"] = f"//127.0.0.1:{port}"

    async def _drop(self, role):
        """Roles belong to the server, which other tests share."""
        async with self.deployment.sql() as db:
            await db.execute(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")

    async def _listen(self, handle, port, **options):
        server = await asyncio.start_server(handle, "127.0.0.1", port, **options)
        self.callback(server.abort_clients)
        self.callback(server.close)
        return port

    def _service(self, name):
        async def handle(reader, writer):
            if not (ready := self.endpoints[name]):
                writer.close()
                return
            await _relay(reader, writer, URL(ready[next(self._turns) % len(ready)].url).port)

        return handle

    def _process(self, pod, container, arguments, url=None):
        addresses = dict(self.addresses)
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            for source in volumes[mount["name"]].get("projected", {}).get("sources", ()):
                [item] = source["secret"]["items"]
                addresses[f"{mount['mountPath']}/{item['path']}"] = str(self.authority)
        env = environment(container, self.sources)
        for theirs, ours in addresses.items():
            env = {name: value.replace(theirs, ours) for name, value in env.items()}
        self.push_async_callback((process := self.deployment.run(arguments, env, url)).kill)
        return process

    async def migrate(self):
        pod = of_kind(OVERLAY, "Job")["migrate"]["spec"]["template"]["spec"]
        steps = [await self._process(pod, c, c["args"]).start() for c in pod["containers"]]
        for step in steps:
            assert await asyncio.to_thread(step.child.wait) == 0, step.log_file.read_text()

    @staticmethod
    def pod(name):
        return of_kind(OVERLAY, "Deployment")[name]["spec"]["template"]["spec"]

    async def passes(self, name, process, probe):
        [container] = self.pod(name)["containers"]
        assert process.child.poll() is None, process.log_file.read_text()
        request = container[probe]["httpGet"]
        [port] = container["ports"]
        assert (port["name"], str(port["containerPort"])) == (
            request["port"],
            container["args"][-1],
        )
        with suppress(aiohttp.ClientError):
            async with self.deployment.http.get(process.url + request["path"]) as reply:
                return reply.status == 200

    async def add(self, name):
        pod, port = self.pod(name), str(free_port())
        [container] = pod["containers"]
        arguments = [{"0.0.0.0": "127.0.0.1", "8640": port}.get(a, a) for a in container["args"]]
        process = self._process(pod, container, arguments, f"http://127.0.0.1:{port}")
        await process.start(wait=False)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            await until(lambda probe=probe: self.passes(name, process, probe), 180)
        self.endpoints[name].append(process)

    async def roll(self, name):
        """One more, then one fewer. A Service hears of a pod's end only after the pod has."""
        for old in list(self.endpoints[name]):
            await self.add(name)
            old.child.terminate()
            await until(lambda old=old: self._is_unready(name, old))
            self.endpoints[name].remove(old)
            await until(lambda old=old: old.child.poll() is not None, 180)
            assert old.child.returncode == 0

    async def _is_unready(self, name, process):
        return process.child.poll() is not None or not await self.passes(
            name, process, "readinessProbe"
        )
