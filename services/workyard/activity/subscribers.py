"""Copying each tenant's events to its public exchange and its webhooks, as CloudEvents."""

from msgspec import Raw

from workyard.activity.deliveries import enqueue
from workyard.contracts import addresses
from workyard.contracts.directory import TenantEntry
from workyard.contracts.documents import decode, encode
from workyard.contracts.events import ITEM_EVENTS, CloudEvent, Envelope, ItemColumns, TriggerFired
from workyard.kit import inbox, subscriptions, topology
from workyard.kit.broker import Link, Outgoing
from workyard.kit.inbox import Delivery
from workyard.kit.outages import patiently
from workyard.kit.service import Service


async def copy_events(service: Service, tenant: TenantEntry) -> None:
    """Each tenant has its own queue and connections, so its subscribers delay no one else."""
    link = Link(service.config.amqp_url, f"subscribers of {tenant.name}")
    refusing = False

    async def copy(deliveries: list[Delivery]) -> None:
        if envelopes := await subscriptions.unpack(service, deliveries):
            await subscriptions.isolate_faults(service, forward, envelopes)

    async def forward(envelopes: list[Envelope]) -> None:
        nonlocal refusing
        events = [await _public(service, tenant, envelope) for envelope in envelopes]
        await enqueue(service, tenant.id, events)
        messages = [_message(tenant, event) for event in events]
        refused = await patiently("subscribers", lambda: link.publish(messages, [tenant.name]))
        # A full queue has chosen to refuse. Repeating would only send the others duplicates.
        if refused and not refusing:
            service.log.warning("subscriber.refusing", tenant=tenant.name)
        refusing = bool(refused)

    try:
        await inbox.consume(
            service,
            topology.subscribers_queue(tenant.name),
            copy,
            prefetch=subscriptions.PREFETCH,
            tenants=[tenant.name],
        )
    finally:
        await link.close()


async def _public(service: Service, tenant: TenantEntry, event: Envelope) -> CloudEvent[Raw]:
    folder = await service.directory.folder_name(tenant.id, event.folder_id)
    data = event.data
    if event.type in ITEM_EVENTS:
        data = Raw(encode(decode(data, ItemColumns).as_event(event.type)))
    elif event.type == TriggerFired.__name__:
        fields = decode(data, dict[str, Raw])
        data = Raw(encode({name: fields[name] for name in fields if name != "options"}))
    return CloudEvent(
        specversion="1.0",
        id=event.id,
        source=f"/workyard/{tenant.name}",
        type=event.type,
        time=event.time,
        subject=f"{folder}/{event.subject}" if folder else event.subject,
        datacontenttype="application/json",
        traceparent=event.traceparent,
        data=data,
    )


def _message(tenant: TenantEntry, event: CloudEvent[Raw]) -> Outgoing:
    return Outgoing(
        addresses.events_exchange(tenant.name),
        addresses.event_routing_key(event.type, event.subject),
        encode(event),
        content_type="application/cloudevents+json",
        message_id=str(event.id),
    )
