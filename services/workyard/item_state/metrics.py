"""What Prometheus reads about queues."""

from workyard.item_state.statistics import FROM_TOTALS, OLDEST_READY
from workyard.kit.metrics import Reading

READINGS = (
    Reading(
        f"""
        SELECT tenant_id, folder_id, name AS queue, paused AS queue_paused,
               totals.ready AS ready_items, totals.deferred AS deferred_items,
               in_progress AS in_progress_items, added AS added_items_total,
               ended_well AS successful_items_total, ended_badly AS failed_items_total,
               coalesce(CASE WHEN totals.ready > 0 THEN {OLDEST_READY} END, 0)
                   AS oldest_ready_item_seconds
        {FROM_TOTALS}
        """,
        {
            "queue_paused": "1 while the queue is paused",
            "ready_items": "Items that wait for a worker",
            "deferred_items": "Items that wait for their time",
            "in_progress_items": "Items that workers hold",
            "added_items_total": "Items added",
            "successful_items_total": "Attempts that succeeded",
            "failed_items_total": "Attempts that failed or were abandoned",
            "oldest_ready_item_seconds": "How long the oldest ready item has been ready",
        },
    ),
)
