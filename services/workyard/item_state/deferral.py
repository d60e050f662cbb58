"""Making deferred items ready when their time comes."""

from workyard.contracts.events import ItemsReady
from workyard.item_state import counters
from workyard.item_state.queues import StoredQueue
from workyard.kit.service import Service

TOPIC = "deferred"
_AT_ONCE = 5000

_RELEASE = f"""
    WITH due AS (
        DELETE FROM deferred WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM deferred WHERE queue_id = $1 AND defer_until <= now()
            ORDER BY defer_until LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED))
        RETURNING *
    ), released AS (
        INSERT INTO ready
        SELECT queue_id, id, priority, retry_number, size, false, defer_until, deadline, key,
               reference
        FROM due
    ), counted AS (
        {counters.adding("FROM due HAVING count(*) > 0", ready="count(*)", deferred="-count(*)")}
    )
    SELECT count(*) FROM due
    """


def next_due(queue_id: str) -> str:
    """SQL for when the queue's next deferred item is due."""
    return f"""(
        SELECT defer_until FROM deferred WHERE queue_id = {queue_id} AND defer_until IS NOT NULL
        ORDER BY defer_until LIMIT 1)"""


async def release(service: Service, queue: StoredQueue) -> int:
    async with service.change() as change:
        released: int = await change.db.fetchval(_RELEASE, queue.id)
        if released:
            change.emit(queue.about(), ItemsReady(queue.name))
            change.wake(queue.topic)
    return released


async def release_due_items(service: Service) -> float | None:
    rows = await service.db.fetch(
        f"""
        SELECT *, extract(epoch FROM due - now())::float8 AS seconds
        FROM (SELECT *, {next_due("queue.id")} AS due FROM queue OFFSET 0) AS queues
        WHERE due IS NOT NULL ORDER BY due LIMIT 100
        """
    )
    for row in rows:
        if row["seconds"] <= 0:
            await release(service, StoredQueue.of(row))
    return rows[0]["seconds"] if rows else None
