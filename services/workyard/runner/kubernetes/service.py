"""The Kubernetes runner's entry point."""

import asyncio

from workyard.runner.kubernetes import api
from workyard.runner.kubernetes.cluster import Cluster, Options
from workyard.runner.kubernetes.objects import Origin
from workyard.runner.polling import Runner
from workyard.runner.service import connect


async def run(
    options: Options,
    *,
    url: str,
    key: str,
    machine: str,
    host: str,
    account: str | None,
    leaving: asyncio.Event,
) -> None:
    """Run the machine's jobs in a namespace until `leaving` is set. They then carry on."""
    async with (
        api.connect(options.kubeconfig, options.namespace) as kubernetes,
        connect(url, key, machine, host, account) as allocator,
    ):
        origin = Origin(allocator.url, options.image, key)
        cluster = Cluster(kubernetes, origin, allocator.identify, options.start_seconds)
        runner = Runner(
            allocator, cluster.execute, draining=leaving, killing=asyncio.Event(), keeper=cluster
        )
        await runner.run()
