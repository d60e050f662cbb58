"""`workyard`, with one safeguard taken out. Usage: broken.py outbox|inbox ARGUMENTS..."""

import asyncio
import sys
from contextlib import suppress

from workyard.cli.main import main
from workyard.contracts.errors import UnavailableError
from workyard.kit import inbox, topology
from workyard.kit.broker import Link


def break_outbox():
    """Events are deleted whether or not the broker has confirmed them."""
    publish = Link.publish

    async def publish_and_hope(link, messages, *rest):
        if not messages or messages[0].exchange != topology.PRIVATE_EXCHANGE:
            return await publish(link, messages, *rest)
        with suppress(UnavailableError):
            await publish(link, messages, *rest)
        return 0

    Link.publish = publish_and_hope


def break_inbox():
    """Messages are acknowledged before their effect is committed."""
    consume = inbox.consume

    async def acknowledge_first(service, queue, handle, **options):
        acknowledged = asyncio.Queue()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(consume(service, queue, acknowledged.put, **options))
            while True:
                await handle(await acknowledged.get())

    inbox.consume = acknowledge_first


if __name__ == "__main__":
    {"outbox": break_outbox, "inbox": break_inbox}[sys.argv.pop(1)]()
    main()
