"""Real Workyard processes on a database and a virtual host of their own."""

import asyncio
import itertools
import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import aiohttp
import asyncpg
from yarl import URL

from tests.support.api import Api
from tests.support.waiting import until
from workyard.kit.database import schema_of
from workyard.kit.keys import Caller, Signer
from workyard.servers import free_port

WORKYARD = (sys.executable, "-m", "workyard.cli")
SERVICES = ("gateway", "item-state", "trigger-scheduler", "queue-monitor", "job-allocator")
SHORT_PERIODS = frozendict(
    directory_interval=0.4,
    reconcile_interval=1,
    sleep_cap=1,
    outage_grace=1,
    cleanup_interval=1,
    first_backoff=0.2,
    pool_size=6,
    webhook_allowed_networks="127.0.0.1/32",
)
_numbers = itertools.count(1)


def clean_environment(**settings):
    """This process's variables without Workyard's own, plus these settings."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("WORKYARD_")}
    given = {f"WORKYARD_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | given


class Process:
    """A `workyard` command that can be stopped and started again, with its log in a file."""

    def __init__(self, arguments, env, log_file, url=None):
        self.arguments, self.env, self.log_file, self.url = arguments, env, log_file, url
        self.child = None

    async def start(self, *, wait=True):
        with self.log_file.open("ab") as log:
            self.child = subprocess.Popen(
                [*WORKYARD, *self.arguments], env=self.env, stdout=log, stderr=log
            )
        if wait and self.url:
            await self.ready()
        return self

    async def ready(self):
        async with aiohttp.ClientSession() as session:

            async def answers():
                assert self.child.poll() is None, self.log_file.read_text()
                try:
                    async with session.get(f"{self.url}/readyz") as reply:
                        return reply.status == 200
                except aiohttp.ClientError:
                    return False

            await until(answers, 60)

    async def stop(self, how=signal.SIGTERM):
        """Return the exit code."""
        self.child.send_signal(how)
        await until(lambda: self.child.poll() is not None)
        return self.child.returncode

    async def kill(self):
        await self.stop(signal.SIGKILL)

    def lines(self, event=None, **fields):
        """The JSON log lines that have these values."""
        wanted = fields | ({"event": event} if event else {})
        whole = self.log_file.read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in whole if line.startswith("{"))
        return [entry for entry in entries if wanted.items() <= entry.items()]


class Deployment:
    def __init__(self, postgres, rabbitmq, folder):
        self.postgres, self.rabbitmq, self.folder = postgres, rabbitmq, folder
        self.name = f"test_{next(_numbers)}"
        self.secret = secrets.token_hex(16)
        self.database_url = str(URL(postgres.url).with_path(self.name))
        self.amqp_url = str(URL(rabbitmq.url).with_path(self.name))
        self.ports = {service: free_port() for service in SERVICES}
        self.url = f"http://127.0.0.1:{self.ports['gateway']}"
        self.processes = []
        self._served = set()
        self._checked = {}

    async def __aenter__(self):
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        async with self.sql(url=self.postgres.url) as db:
            await db.execute(f"CREATE DATABASE {self.name}")
        user = URL(self.amqp_url).user
        await self.broker_eval(
            f'ok = rabbit_vhost:add(<<"{self.name}">>, <<"tests">>), '
            f'rabbit_auth_backend_internal:set_permissions(<<"{user}">>, <<"{self.name}">>, '
            '<<".*">>, <<".*">>, <<".*">>, <<"tests">>).'
        )
        return self

    async def __aexit__(self, *_):
        await self.http.close()
        for process in self.processes:
            await process.kill()

    async def broker_eval(self, expression):
        """One call for several changes: starting rabbitmqctl takes a second."""
        return await asyncio.to_thread(self.rabbitmq.ctl, "eval", expression)

    def environment(self, **settings):
        urls = {f"{schema_of(s)}_url": f"http://127.0.0.1:{p}" for s, p in self.ports.items()}
        own = {"database_url": self.database_url, "amqp_url": self.amqp_url, "secret": self.secret}
        return clean_environment(**(dict(SHORT_PERIODS) | urls | own | settings))

    async def serve(self, *services, wait=True, **settings):
        """Start services in one process. Their first process is the one that the others find.

        Start services that share a process before any that need to find them.
        """
        names = SERVICES if services == ("all",) else services
        port = free_port() if self._served & set(names) else self.ports[names[0]]
        for name in set(names) - self._served:
            self.ports[name] = port
        self._served |= set(names)
        arguments = ["serve", *services, "--port", str(port)]
        url = f"http://127.0.0.1:{port}"
        return await self.run(arguments, self.environment(**settings), url).start(wait=wait)

    def run(self, arguments, env, url=None):
        """A process that ends with the deployment. The caller starts it."""
        log_file = self.folder / f"{len(self.processes)}-{'-'.join(arguments[:2])}.log"
        self.processes.append(process := Process(arguments, env, log_file, url))
        return process

    def sign(self, **claims):
        """A key made without tenancy, such as a job's."""
        return Signer(self.secret).sign(Caller(**claims))

    async def tenant(self, name=None):
        """Make a tenant unless it exists, and return its admin."""
        name = name or f"tenant-{next(_numbers)}"

        def installer(tenant):
            return Api(self, self.sign(role="installer", user="installer", tenant=tenant), tenant)

        made = await installer("default").put(f"/tenants/{name}")
        admin = await installer(name).with_key("admin", user="admin")
        admin.tenant_id = made["id"]
        return admin

    @asynccontextmanager
    async def sql(self, service=None, url=None):
        settings = {"search_path": schema_of(service)} if service else {}
        db = await asyncpg.connect(url or self.database_url, server_settings=settings)
        try:
            yield db
        finally:
            await db.close()

    def lines(self, event=None, **fields):
        return [*process.lines(event, **fields) for process in self.processes]

    def check_logs(self):
        """No test may leave an unexpected exception in a log."""
        for process in self.processes:
            with process.log_file.open() as log:
                log.seek(self._checked.get(process, 0))
                text = log.read()
                self._checked[process] = log.tell()
            for line in text.splitlines():
                assert "Traceback" not in line, text
                assert '"traceback"' not in line, line
