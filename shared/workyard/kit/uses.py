"""Refusing to delete what another service still needs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from workyard.contracts.documents import decode
from workyard.contracts.errors import ConflictError
from workyard.contracts.internal import Thing
from workyard.kit.service import Service

type FindUses = Callable[[Service, Thing], Awaitable[list[str]]]
"""Names what depends on the thing, as in `time trigger 'nightly'`. A few are enough."""

TRIGGER_SERVICES = ("trigger-scheduler", "queue-monitor")
NAMED = 5


async def ask(service: Service, thing: Thing, peers: Sequence[str]) -> str:
    """A list of what the peers hold that depends on the thing, or nothing."""
    replies = await asyncio.gather(*(service.peers.read(peer, "/uses", thing) for peer in peers))
    found = [*decode(reply, list[str]) for reply in replies]
    return ", ".join(found[:NAMED]) + (" and more" if len(found) > NAMED else "")


async def refuse_if_used(service: Service, thing: Thing, peers: Sequence[str]) -> None:
    if users := await ask(service, thing, peers):
        raise ConflictError(
            f"{thing.kind}_in_use",
            f"The {thing.kind} {thing.name!r} is used by {users}. Change or delete that first.",
        )


async def in_folder(service: Service, thing: Thing, kind: str) -> list[str]:
    """The definitions of this kind that a folder holds."""
    rows = await service.db.fetch(
        f"SELECT name FROM {kind.replace(' ', '_')} "
        "WHERE tenant_id = $1 AND folder_id = $2 LIMIT $3",
        *(thing.tenant_id, thing.folder_id, NAMED + 1),
    )
    return [f"{kind} {row['name']!r}" for row in rows]
