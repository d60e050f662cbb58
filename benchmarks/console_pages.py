"""How long the console's pages take with a thousand items in a queue, and with a million.

Two Workyards run side by side and are asked in turn, so that a busy host slows both alike.
Fails if a page takes more than twice as long on the large one.

    python -m benchmarks.console_pages [--items 1000000]
"""

import argparse
import asyncio
import statistics
import sys
import time
from contextlib import AsyncExitStack

import aiohttp

from examples.demo import workyard_up
from workyard.client import AsyncClient

SMALL = 1000
ROUNDS = 15
QUEUE = "/transactions?queue=invoices"
PAGES = (
    *("/", "/queues", "/transactions", QUEUE, f"{QUEUE}&cursor=500"),
    *(f"{QUEUE}&status={status}" for status in ("new", "in_progress", "successful", "failed")),
    *(f"{QUEUE}&error_type=business", f"{QUEUE}&reviewer=admin", f"{QUEUE}&key=key-7"),
    *(f"{QUEUE}&reference_prefix=INV-", f"{QUEUE}&reference_prefix=INV-00000"),
    *(f"{QUEUE}&payload=supplier%3DS3", "/reviews", "/items/10", "/items/10/correct"),
    *("/queues/edit?name=invoices", "/transactions/upload", "/time-triggers", "/queue-triggers"),
    *("/queue-triggers/show?name=on-invoices", "/jobs", "/jobs/1", "/processes", "/machines"),
    *("/accounts", "/calendars", "/calendars/show?name=BankHoliday", "/alerts", "/dead-letters"),
    *("/audit", "/users", "/keys", "/settings"),
)
SCANS = (f"{QUEUE}&payload=number%3D7", f"{QUEUE}&job_id=1", f"{QUEUE}&priority=high")
"""Searches that match almost nothing and have no index, so that they read the whole queue."""


async def fill(client: AsyncClient, count: int) -> None:
    """Half of the items end, a fifth of those badly. A hundred are in progress."""
    queue = client.queue("invoices")
    await queue.define()
    await client.request("PUT", "/processes/book", {"command": ["true"]})
    trigger = {"process": "book", "queue": "invoices", "enabled": False}
    await client.request("PUT", "/queue-triggers/on-invoices", trigger)
    await client.start_job("book")
    await queue.add_many(
        {
            "payload": {"number": n, "supplier": f"S{n % 10}"},
            "reference": f"INV-{n:07}",
            "key": f"key-{n}",
        }
        for n in range(count)
    )
    failure = {"status": "failed", "error": {"type": "business", "reason": "no purchase order"}}
    results: list[dict[str, object]] = []
    for limit in [*[SMALL // 2] * (count // SMALL), 100]:
        claim = {"limit": limit, "results": results}
        reply = await client.request("POST", "/queues/invoices/claim", claim)
        results = [
            {"id": item["id"], "claim": item["claim"]}
            | ({"status": "successful"} if item["id"] % 5 else failure)
            for item in reply["items"]
        ]
    assert not await client.assign(list(range(5, SMALL // 2, 5)), "admin")
    assert (await queue.stats()).added == count


async def milliseconds(console: aiohttp.ClientSession, page: str) -> float:
    start = time.perf_counter()
    async with console.get(page, allow_redirects=False) as reply:
        await reply.read()
        assert reply.status == 200, page
    return 1000 * (time.perf_counter() - start)


async def compare(consoles: list[aiohttp.ClientSession], page: str, rounds: int) -> float:
    times = [[await milliseconds(console, page) for console in consoles] for _ in range(rounds)]
    small, large = map(statistics.median, zip(*times, strict=True))
    print(f"{page:60} {small:7.1f} ms {large:7.1f} ms {large / small:6.2f}x", flush=True)
    return large / small


async def measure(deployments: list[dict[str, str]], large: int) -> bool:
    async with AsyncExitStack() as stack:
        consoles = []
        for variables, count in zip(deployments, (SMALL, large), strict=True):
            url, key = variables["WORKYARD_URL"], variables["WORKYARD_KEY"]
            async with AsyncClient(url, key, folder="default") as client:
                await fill(client, count)
            cookies = aiohttp.CookieJar(unsafe=True)
            console = aiohttp.ClientSession(url, cookie_jar=cookies, headers={"Origin": url})
            consoles.append(await stack.enter_async_context(console))
            (await console.post("/sign-in", data={"key": key})).close()
        print(f"{'Median time of a page, with this many items':60} {SMALL:10,} {large:10,}")
        worst = max([await compare(consoles, page, ROUNDS) for page in PAGES])
        print(f"The worst ratio is {worst:.2f}.\n\nSearches that read the whole queue")
        for page in SCANS:
            await compare(consoles, page, 3)
        return worst <= 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    items = parser.parse_args().items
    with workyard_up() as one, workyard_up() as other:
        sys.exit(not asyncio.run(measure([one, other], items)))
