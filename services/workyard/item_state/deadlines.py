"""One alert per queue for as long as it has items that are late, or nearly."""

from workyard.item_state.queues import StoredQueue
from workyard.kit import database
from workyard.kit.service import Service

_MESSAGES = frozendict(
    deadline_missed="Queue {!r} has unfinished items whose deadline has passed.",
    deadline_at_risk="Queue {!r} has unfinished items that are close to their deadline.",
)
CODES = tuple(_MESSAGES)

# The claim order sorts by deadline within each priority, so three probes find the earliest.
EARLIEST_WAITING = """
    least(
        (SELECT min(head.deadline) FROM unnest(enum_range(NULL::priority)) AS each, LATERAL (
            SELECT deadline FROM ready
            WHERE queue_id = queue.id AND NOT deferred AND (deadline IS NULL) = false
              AND priority = each
            ORDER BY (deadline IS NULL), priority, deadline, id LIMIT 1) AS head),
        (SELECT deadline FROM deferred WHERE queue_id = queue.id AND deadline IS NOT NULL
         ORDER BY deadline LIMIT 1))
    """


async def watch_deadlines(service: Service) -> None:
    async with service.change() as change:
        await database.lock(change.db, "deadlines")
        rows = await change.db.fetch(
            f"""
            WITH in_progress AS MATERIALIZED (
                SELECT queue_id, min(deadline) AS deadline FROM running
                WHERE deadline IS NOT NULL GROUP BY queue_id
            ), earliest AS MATERIALIZED (
                SELECT id, make_interval(secs => sla - sla_risk) AS margin,
                       least({EARLIEST_WAITING},
                             (SELECT deadline FROM in_progress WHERE queue_id = queue.id)) AS due
                FROM queue
            ), current AS MATERIALIZED (
                SELECT id, 'deadline_missed' AS code FROM earliest WHERE due <= now()
                UNION ALL
                SELECT id, 'deadline_at_risk' FROM earliest WHERE due <= now() + margin
            ), begun AS (
                INSERT INTO deadline_episode SELECT * FROM current ON CONFLICT DO NOTHING
                RETURNING *, true AS has_begun
            ), over AS (
                DELETE FROM deadline_episode WHERE (queue_id, code) NOT IN (SELECT * FROM current)
                RETURNING *, false
            )
            SELECT queue.*, code, has_begun
            FROM (SELECT * FROM begun UNION ALL SELECT * FROM over) AS episode
            JOIN queue ON queue.id = episode.queue_id
            """
        )
        for row in rows:
            about, code = StoredQueue.of(row).about(), row["code"]
            if row["has_begun"]:
                message = _MESSAGES[code].format(about.subject)
                change.alert(about, code, "error" if code == CODES[0] else "warning", message)
            else:
                change.clear_alert(about, code)
