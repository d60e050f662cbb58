"""Plays a kubelet for one pod at a time: its containers are processes, and its volumes folders."""

import asyncio
import os
import signal
import ssl
import subprocess
import sys
from base64 import b64decode
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from tests.k8s.control_plane import PODS, SECRETS
from tests.k8s.manifests import environment, expand
from tests.support.waiting import until
from workyard.servers import free_port

PATH = f"{Path(sys.executable).parent}:{os.defpath}"


class Pod:
    def __init__(self, plane, folder, document):
        self.plane, self.folder, self.spec = plane, folder, document["spec"]
        self.path = f"{PODS}/{document['metadata']['name']}"
        [self.sidecar], [self.main] = self.spec["initContainers"], self.spec["containers"]
        self.processes = {}

    async def report(self, phase, program, courier=None, **status):
        def entry(container, state):
            return [{"name": container["name"], "image": container["image"], "state": state}]

        status |= {"phase": phase, "containerStatuses": entry(self.main, program)}
        if courier:
            status["initContainerStatuses"] = entry(self.sidecar, courier)
        await self.plane.ok("PATCH", f"{self.path}/status", {"status": status})

    async def metadata(self):
        return (await self.plane.ok("GET", self.path))["metadata"]

    async def start(self):
        secrets = {
            each["metadata"]["name"]: {k: b64decode(v).decode() for k, v in each["data"].items()}
            for each in await self.plane.all(SECRETS)
        }
        for volume in self.spec["volumes"]:
            (folder := self.folder / volume["name"]).mkdir(parents=True)
            files = secrets[volume["secret"]["secretName"]] if "secret" in volume else {}
            for name, text in files.items():
                (folder / name).write_text(text)
        self._spawn(self.sidecar, secrets)
        probe = self.sidecar["startupProbe"]
        seconds = probe["periodSeconds"] * probe["failureThreshold"]
        await until(lambda: self._execute(self.sidecar, probe), seconds)
        self._spawn(self.main, secrets)
        await self.report("Running", {"running": {}}, {"running": {}})
        return self

    async def run_to_end(self, reason=None, **status):
        """In a kubelet's order: the sidecar's hook, the program's signals, then the sidecar's."""
        program, courier = (self.processes[each["name"]] for each in (self.main, self.sidecar))
        grace = None

        async def has_ended():
            nonlocal grace
            if (given := (await self.metadata()).get("deletionGracePeriodSeconds")) != grace:
                grace = given
                assert self._execute(self.sidecar, self.sidecar["lifecycle"]["preStop"])
                program.send_signal(signal.SIGKILL if grace <= 1 else signal.SIGTERM)
            return program.poll() is not None

        await until(has_ended)
        courier.terminate()
        await until(lambda: courier.poll() is not None)
        code = program.returncode if program.returncode >= 0 else 128 - program.returncode
        said = self.log_file(self.sidecar["name"]).read_text()
        await self.report(
            "Failed" if code else "Succeeded",
            {"terminated": {"exitCode": code, "reason": reason}},
            {"terminated": {"exitCode": courier.returncode, "message": said}},
            **status,
        )
        if grace:
            await self.plane.call("DELETE", self.path, gracePeriodSeconds=0)

    def log_file(self, container):
        return self.folder / f"{container}.log"

    def _mounted(self, container, text):
        for mount in container["volumeMounts"]:
            text = text.replace(mount["mountPath"], str(self.folder / mount["name"]))
        return text

    def _execute(self, container, action):
        command = [self._mounted(container, word) for word in action["exec"]["command"]]
        return subprocess.run(command).returncode == 0

    def _spawn(self, container, secrets):
        env = {n: self._mounted(container, v) for n, v in environment(container, secrets).items()}
        command = [self._mounted(container, expand(word, env)) for word in container["command"]]
        with self.log_file(container["name"]).open("wb") as log:
            self.processes[container["name"]] = subprocess.Popen(
                command, env={"PATH": PATH} | env, stdout=log, stderr=log
            )


class Kubelet:
    def __init__(self, plane):
        self.plane = plane
        self.pods = {}

    async def pod_of(self, job):
        """Wait for the Job controller's pod, and bind it to this node."""
        selector = f"workyard/job-id={job['id']}"
        [document] = await until(lambda: self.plane.all(PODS, labelSelector=selector))
        name = document["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"name": "node"}}
        await self.plane.ok("POST", f"{PODS}/{name}/binding", binding)
        pod = self.pods[name] = Pod(self.plane, self.plane.folder / name, document)
        return pod

    async def _follow_log(self, request):
        pod, container = self.pods[request.match_info["pod"]], request.match_info["container"]
        reply = web.StreamResponse()
        with suppress(ConnectionError), pod.log_file(container).open("rb") as log:
            await reply.prepare(request)
            while pod.processes[container].poll() is None:
                await reply.write(log.read())
                await asyncio.sleep(0.05)
            await reply.write(log.read())
        return reply

    @asynccontextmanager
    async def running(self):
        app = web.Application()
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._follow_log)
        await (server := web.AppRunner(app, shutdown_timeout=1)).setup()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self.plane.certificate)
        await web.TCPSite(server, "127.0.0.1", port := free_port(), ssl_context=tls).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        node = {"metadata": {"name": "node"}, "status": status}
        await self.plane.ok("POST", "/api/v1/nodes", node)
        try:
            yield self
        finally:
            for process in (*pod.processes.values() for pod in self.pods.values()):
                process.kill()
                process.wait()
            await server.cleanup()
