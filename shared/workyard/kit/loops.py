"""Background work: timers, and one task per tenant."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from workyard.contracts.directory import TenantEntry
from workyard.kit.outages import patiently
from workyard.kit.service import RECONCILE, Service

type Loop = Callable[[Service], Coroutine[Any, Any, None]]
type Step = Callable[[Service], Awaitable[float | None]]

_AFTER_A_FAULT_SECONDS = 5
_SHORTEST_SLEEP = 0.005  # Rows that are due but locked by another replica must not cause a spin.


async def _attempt(service: Service, step: Step) -> float:
    try:
        delay = await patiently(step.__name__, lambda: step(service))
    except Exception as error:
        service.log.error("loop.failed", loop=step.__name__, exc_info=error)
        await asyncio.sleep(_AFTER_A_FAULT_SECONDS)
        return 0
    return math.inf if delay is None else delay


def timer(topic: str, step: Step) -> Loop:
    """Run `step` when `topic` is rung, and after as many seconds as it returns."""

    async def loop(service: Service) -> None:
        with service.wakeups.watch(topic) as bell:
            while True:
                delay = await _attempt(service, step)
                await bell.wait(max(delay, _SHORTEST_SLEEP))

    loop.__name__ = step.__name__
    return loop


def reconciler(step: Step) -> Loop:
    """Run `step` at start, after a reconnect and now and then: a broker can lose events."""

    async def again_later(service: Service) -> float:
        await step(service)
        return service.config.reconcile_interval

    again_later.__name__ = step.__name__
    return timer(RECONCILE, again_later)


def cleanup(step: Step) -> Loop:
    """Run `step` now and then, or sooner if it returns a delay because it has more to do."""

    async def loop(service: Service) -> None:
        while True:
            delay = await _attempt(service, step)
            await asyncio.sleep(min(service.config.cleanup_interval, delay))

    loop.__name__ = step.__name__
    return loop


def for_each_tenant(work: Callable[[Service, TenantEntry], Coroutine[Any, Any, None]]) -> Loop:
    """Give each tenant a task of its own, so that one tenant's trouble delays no other."""

    async def loop(service: Service) -> None:
        started: set[int] = set()
        with service.wakeups.watch("tenants") as bell:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    for tenant in service.directory.tenants.values():
                        if tenant.id not in started:
                            started.add(tenant.id)
                            name = f"{work.__name__} {tenant.name}"
                            tasks.create_task(work(service, tenant), name=name)
                    await bell.wait()

    loop.__name__ = work.__name__
    return loop
