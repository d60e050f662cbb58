"""Adding the items that producers publish to RabbitMQ."""

import asyncio
import uuid
from contextlib import suppress

from workyard.contracts import addresses
from workyard.contracts.directory import TenantEntry
from workyard.contracts.documents import encode
from workyard.contracts.errors import (
    ConflictError,
    RowError,
    UnavailableError,
    WorkyardError,
    did_you_mean,
    not_found,
)
from workyard.contracts.items import BatchReply
from workyard.item_state import group_commit, messages
from workyard.item_state.adding import QueueAddress, Stored
from workyard.item_state.planning import Addition
from workyard.kit import dead_letters, inbox, topology
from workyard.kit.broker import Link, Outgoing
from workyard.kit.inbox import Delivery
from workyard.kit.keys import Caller
from workyard.kit.outages import is_outage, patiently
from workyard.kit.service import Service

_PREFETCH = 200
_DIRECT_REPLY = "amq.rabbitmq.reply-to."

type _Pending = tuple[QueueAddress, Addition]


def _sender(tenant: TenantEntry) -> Caller:
    return Caller(role="producer", user="rabbitmq", tenant_id=tenant.id)


async def take_in(service: Service, tenant: TenantEntry) -> None:
    replies = Link(service.config.amqp_url, f"replies to {tenant.name}")

    async def handle(deliveries: list[Delivery]) -> None:
        answers = []
        for delivery, result in zip(
            deliveries, await _add_all(service, tenant, deliveries), strict=True
        ):
            if isinstance(result, Exception):
                await dead_letters.keep(service, tenant.id, delivery, result)
            if delivery.reply_to and _may_reply_to(tenant, delivery.reply_to):
                body = encode(_refusal(result) if isinstance(result, Exception) else result)
                correlation_id = delivery.correlation_id or delivery.message_id
                answers.append(Outgoing("", delivery.reply_to, body, correlation_id=correlation_id))
        if answers:
            with suppress(UnavailableError):  # The items are safe, and a producer can ask again.
                await replies.publish(answers)

    try:
        queue = topology.intake_queue(tenant.name)
        await inbox.consume(service, queue, handle, prefetch=_PREFETCH, tenants=[tenant.name])
    finally:
        await replies.close()


async def _add_all(
    service: Service, tenant: TenantEntry, deliveries: list[Delivery]
) -> list[BatchReply | Exception]:
    """Each message stands or fails alone, and they are stored in the order that they came."""
    results: dict[int, BatchReply | Exception] = {}
    pending: dict[int, _Pending] = {}

    async def attempt() -> None:
        for number, delivery in enumerate(deliveries):
            if number not in results and number not in pending:
                try:
                    pending[number] = await _read(service, tenant, delivery)
                except Exception as error:
                    if is_outage(error):
                        raise
                    results[number] = error
        outage = None
        adds = [group_commit.add(service, *each) for each in pending.values()]
        for number, stored in zip(
            list(pending), await asyncio.gather(*adds, return_exceptions=True), strict=True
        ):
            if isinstance(stored, Stored):
                added = stored.results[pending.pop(number)[1]]
                results[number] = added.refusal or added.reply
            elif isinstance(stored, Exception) and not is_outage(stored):
                del pending[number]
                results[number] = stored
            else:
                outage = stored
        if outage:
            raise outage

    await patiently("intake", attempt)
    return [results[number] for number in range(len(deliveries))]


async def _read(
    service: Service, tenant: TenantEntry, delivery: Delivery, request_id: str | None = None
) -> _Pending:
    address = await _address(service, tenant, delivery.routing_key)
    message = messages.read(delivery.body, delivery.message_id)
    request_id = message.request_id or request_id
    if not message.can_be_repeated and not request_id:
        if delivery.redelivered:
            await _refuse_if_seen(service, tenant, delivery)
        # Equal messages may be different work, so each has its own id under their common digest.
        request_id = f"{delivery.digest} {uuid.uuid7()}"
    return address, Addition(
        message.rows,
        _sender(tenant),
        request_id=request_id,
        digest=delivery.digest.encode() if request_id else b"",
        traceparent=delivery.traceparent or message.traceparent,
        size=len(delivery.body),
    )


async def _address(service: Service, tenant: TenantEntry, routing_key: str) -> QueueAddress:
    name, queue = addresses.folder_and_queue(routing_key)
    if not service.directory.tenants[tenant.id].folder_named(name):
        await service.directory.refresh()
    tenant = service.directory.tenants[tenant.id]
    if folder := tenant.folder_named(name):
        return QueueAddress(tenant.id, folder.id, queue)
    raise not_found("folder", name, did_you_mean(name, tenant.folder_names.values()))


async def _refuse_if_seen(service: Service, tenant: TenantEntry, delivery: Delivery) -> None:
    if await service.db.fetchval(
        """
        SELECT EXISTS (SELECT FROM request
                       WHERE caller = $1 AND request_id > $2 AND request_id < $2 || '!')
            OR EXISTS (SELECT FROM dead_letter WHERE digest = $2 AND tenant_id = $3)
        """,
        *(_sender(tenant).id, delivery.digest, tenant.id),
    ):
        raise ConflictError(
            "possible_duplicate",
            "The broker delivered this message again, and an equal one was handled before. "
            "Replay it only if its items are missing. A message_id or a key rules this out.",
        )


async def replay(service: Service, tenant: TenantEntry, delivery: Delivery, letter_id: int) -> None:
    address, addition = await _read(service, tenant, delivery, f"dead letter {letter_id}")
    stored = await group_commit.add(service, address, addition)
    if refusal := stored.results[addition].refusal:
        raise refusal


def _may_reply_to(tenant: TenantEntry, queue: str) -> bool:
    """The reply goes out with our rights, so it must not reach another tenant's queue, or ours."""
    return queue.startswith((_DIRECT_REPLY, f"{tenant.name}.")) and not topology.is_ours(queue)


def _refusal(error: Exception) -> BatchReply:
    if not isinstance(error, WorkyardError):
        error = WorkyardError("internal_error", "Workyard failed on it, and kept a dead letter.")
    return BatchReply([], error.errors or [RowError(0, error.code, error.detail)])
