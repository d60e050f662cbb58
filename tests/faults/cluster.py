"""What a fault run disturbs: replicas, runners and workers, which talk through proxies."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

from yarl import URL

from tests.faults.proxy import Proxy
from tests.support.deployment import SERVICES, WORKYARD, Process, clean_environment
from tests.support.waiting import until
from workyard.kit.database import schema_of
from workyard.servers import free_port

LEASE = 6
LOST_AFTER = 10
SILENCE_LIMIT = 6
LONGEST_TIMER = 2 * SILENCE_LIMIT  # when a service gives up a query, or its broker connection
SLOTS = 2
MAX_JOBS = 2
TICK_SECONDS = 5
JOBS_PER_TICK = 2
BULK, TRIGGERED = "bulk", "triggered"

_HERE = Path(__file__).parent
_PERIODS = frozendict(
    directory_interval=1,
    reconcile_interval=3,
    sleep_cap=2,
    fire_expiry=10,
    outage_grace=LEASE,
    longest_backoff=4,
    cleanup_interval=10,
    silence_limit=SILENCE_LIMIT,
)
_START_SECONDS = 120


class Member(Process):
    """A process whose arguments are its whole command."""

    is_disturbed = False

    async def start(self, *, wait=False):
        with self.log_file.open("ab") as log:
            # Linux shares the CPU out by session, and these stand for separate hosts.
            self.child = subprocess.Popen(
                self.arguments, env=self.env, stdout=log, stderr=log, start_new_session=True
            )

    async def restart(self, how):
        """End it with a signal, and start it again as a supervisor would."""
        self.is_disturbed = True
        self.child.send_signal(how)
        await until(lambda: self.child.poll() is not None, _START_SECONDS)
        await self.start()
        self.is_disturbed = False

    async def freeze(self, seconds):
        self.child.send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self.child.send_signal(signal.SIGCONT)

    def has_ended_by_itself(self):
        return not self.is_disturbed and self.child.poll() is not None


class Cluster:
    def __init__(self, deployment, stack):
        self.deployment = deployment
        self.ledgers = deployment.folder / "ledgers"
        self.members = {}
        self.proxies = {}
        self._stack = stack

    async def start(self, broken=None):
        """With a `broken` safeguard, one process runs every service."""
        self.ledgers.mkdir()
        if broken:
            await self._serve([sys.executable, _HERE / "broken.py", broken], ["all"], replicas=1)
        else:
            await self._serve(WORKYARD, SERVICES, replicas=2)
        self.admin = await self.deployment.tenant("default")
        await self._define()
        for role, command in {
            "runner": lambda n: [*WORKYARD, "runner", "--machine", "robots", "--host", f"host-{n}"],
            "worker": lambda _: [*self._worker(BULK), "forever"],
        }.items():
            for number in (1, 2):
                key = (await self.admin.with_key(role)).key
                environment = clean_environment(url=self.deployment.url, key=key)
                await self._add(f"{role}-{number}", command(number), environment)

    async def ready(self):
        for member in self.members.values():
            if member.url and not member.has_ended_by_itself():
                await member.ready()

    async def _proxy(self, name, *ports):
        self.proxies[name] = await self._stack.enter_async_context(Proxy(*ports))
        return self.proxies[name]

    async def _serve(self, program, services, replicas):
        deployment, urls = self.deployment, {}
        for name in ("database", "amqp"):
            url = URL(getattr(deployment, f"{name}_url"))
            urls[f"{name}_url"] = url.with_port((await self._proxy(name, url.port)).port)
        ports = {service: [free_port() for _ in range(replicas)] for service in services}
        for service in services:
            proxy = await self._proxy(service, *ports[service])
            urls[f"{schema_of(service)}_url"] = proxy.url
        deployment.url = self.proxies[services[0]].url
        environment = deployment.environment(**_PERIODS, **urls)
        for service in services:
            for number, port in enumerate(ports[service], 1):
                command = [*program, "serve", service, "--port", str(port)]
                url = f"http://127.0.0.1:{port}"
                await self._add(f"{service}-{number}", command, environment, url)
        await self.ready()

    async def _add(self, name, command, environment, url=None):
        member = Member(command, environment, self.deployment.folder / f"{name}.log", url)
        await member.start()
        self.members[name] = member
        self.deployment.processes.append(member)

    def _worker(self, queue):
        return [sys.executable, str(_HERE / "worker.py"), str(self.ledgers), queue, str(LEASE)]

    async def _define(self):
        put = self.admin.put
        for queue in (BULK, TRIGGERED):
            await put(f"/queues/{queue}", max_retries=50, retry_abandoned=True)
        await put("/machines/robots", slots={"unattended": SLOTS}, lost_after=LOST_AFTER)
        sign_in = ["sh", "-c", 'echo "$WORKYARD_JOB_ID" >> "$0"; exec "$@"']
        sign_in.append(str(self.ledgers / "jobs"))
        same_code = {"PYTHONPATH": clean_environment().get("PYTHONPATH", "")}
        await put("/processes/nap", command=[*sign_in, "sleep", "0.5"])
        await put("/processes/work", command=sign_in + self._worker(TRIGGERED), env=same_code)

    async def start_triggers(self):
        put = self.admin.put
        await put(
            "/time-triggers/clock",
            process="nap",
            cron=f"0/{TICK_SECONDS} * * * * ?",
            count=JOBS_PER_TICK,
            strategy="no_limit",
        )
        await put(
            "/queue-triggers/backlog",
            process="work",
            queue=TRIGGERED,
            max_jobs=MAX_JOBS,
            items_per_job=5,
        )
