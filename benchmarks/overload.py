"""What one tenant's flood does to memory, to refusals, to another tenant and to triggers."""

import asyncio
import multiprocessing
import resource
import statistics
import time
from collections import Counter
from datetime import datetime

import aiohttp
import psutil
import uvloop

from examples.demo import workyard_up
from workyard.client import Client
from workyard.kit.keys import Caller, Signer

SECONDS = 20
SMALL_BATCH = b'{"items": [%b]}' % b",".join([b'{"payload": "%b"}' % (b"x" * 200)] * 1000)
FLOODS = (
    (2000, "/queues/idle/claim", b'{"wait": 60}'),
    (300, "/queues/busy/items/batch", SMALL_BATCH),
    (100, "/queues/busy/claim", b'{"limit": 1000}'),
    (4, "/queues/busy/items", b'{"payload": %b}' % (b"[" * 10**6 + b"]" * 10**6)),
    (2, "/queues/busy/items", b" " * 17 * 2**20),
)


async def flood(url: str, key: str) -> None:
    statuses: Counter[object] = Counter()
    refusal_seconds = []
    headers = {"Authorization": f"Bearer {key}"}

    async def call(session: aiohttp.ClientSession, path: str, body: bytes) -> None:
        while True:
            began, pause = time.perf_counter(), 1.0
            try:
                async with session.post(f"{url}/api/v1{path}", data=body) as reply:
                    await reply.read()
                statuses[reply.status] += 1
                pause = 0 if reply.status == 200 else 1
                if reply.status == 503:
                    refusal_seconds.append(time.perf_counter() - began)
            except aiohttp.ClientError:
                statuses["cut off"] += 1
            await asyncio.sleep(pause)

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=headers) as session:
        calls = [asyncio.create_task(call(session, *kind)) for n, *kind in FLOODS for _ in range(n)]
        await asyncio.sleep(SECONDS)
        for each in calls:
            each.cancel()
    print(f"The flood's answers: {dict(statuses)}")
    print(f"A refusal took {statistics.median(refusal_seconds):.2f} s (median)")


def run_flood(url: str, key: str) -> None:
    uvloop.run(flood(url, key))


def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    with workyard_up() as variables:
        [up], url = psutil.Process().children(), variables["WORKYARD_URL"]
        signer = Signer(variables["WORKYARD_SECRET"])

        def installer(tenant: str) -> Client:
            return Client(url, signer.sign_briefly(Caller("installer", "installer", tenant=tenant)))

        installer("default").request("PUT", "/tenants/noisy")
        key = installer("noisy").request("POST", "/keys", {"user": "flood", "role": "admin"})["key"]
        for name in ("idle", "busy"):
            Client(url, key).queue(name).define()
        quiet = Client(url, variables["WORKYARD_KEY"])
        quiet.queue("q").define()
        quiet.request("PUT", "/processes/p", {"command": ["true"]})
        trigger = {"process": "p", "cron": "* * * * * ?", "strategy": "no_limit"}
        quiet.request("PUT", "/time-triggers/t", trigger)

        flooding = multiprocessing.get_context("spawn").Process(target=run_flood, args=(url, key))
        flooding.start()
        adds, memory = [], []
        while flooding.is_alive():
            began = time.perf_counter()
            quiet.queue("q").add()
            adds.append(time.perf_counter() - began)
            memory.append(up.memory_info().rss)
            time.sleep(0.1)
        lateness = [
            datetime.fromisoformat(job["created_at"]) - datetime.fromisoformat(job["scheduled_at"])
            for job in quiet.entries("/jobs")
        ]
    print(f"Another tenant's slowest add: {max(adds):.1f} s")
    print(f"Its latest job: {max(lateness).total_seconds():.1f} s after the tick")
    print(f"All services in one process: at most {max(memory) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
