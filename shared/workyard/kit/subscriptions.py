"""Handing events to a service's handlers. Events come twice, late and out of order."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from msgspec import Struct

from workyard.contracts.documents import decode, encode
from workyard.contracts.errors import WorkyardError
from workyard.contracts.events import Envelope
from workyard.contracts.values import storable
from workyard.kit import dead_letters, inbox, topology
from workyard.kit.inbox import Delivery
from workyard.kit.outages import patiently
from workyard.kit.service import Service

type Handler = Callable[[Service, list[Envelope]], Awaitable[None]]
type Handlers = Mapping[type[Struct], Handler]

PREFETCH = 16


async def listen(service: Service, handlers: Handlers) -> None:
    async def handle(deliveries: list[Delivery]) -> None:
        by_type: dict[str, list[Envelope]] = defaultdict(list)
        for event in await unpack(service, deliveries):
            by_type[event.type].append(event)
        for events in by_type.values():
            await isolate_faults(service, partial(dispatch, service, handlers), events)

    await inbox.consume(service, topology.service_queue(service.name), handle, prefetch=PREFETCH)


async def unpack(service: Service, deliveries: list[Delivery]) -> list[Envelope]:
    events = []
    for delivery in deliveries:
        try:
            events += decode(delivery.body, list[Envelope])
        except WorkyardError as error:
            await dead_letters.keep(service, None, delivery, error, is_event=True)
    return events


async def dispatch(service: Service, handlers: Handlers, events: list[Envelope]) -> None:
    """Handle events of one type."""
    by_name = {kind.__name__: handler for kind, handler in handlers.items()}
    await by_name[events[0].type](service, events)


async def isolate_faults(
    service: Service, handle: Callable[[list[Envelope]], Awaitable[None]], events: list[Envelope]
) -> None:
    """Wait out outages, and keep each event that `handle` fails on as a dead letter."""
    try:
        await patiently(events[0].type, lambda: handle(events))
    except Exception as error:
        if len(events) > 1:
            middle = len(events) // 2
            await isolate_faults(service, handle, events[:middle])
            await isolate_faults(service, handle, events[middle:])
            return
        [event] = events
        letter = Delivery(storable(event.type), encode(events), str(event.id))
        await dead_letters.keep(service, event.tenant_id, letter, error, is_event=True)
