"""What Prometheus reads about triggers of either kind."""

from workyard.kit.metrics import Reading


def readings(table: str) -> tuple[Reading, ...]:
    return (
        Reading(
            f"""
            SELECT greatest(0, extract(epoch FROM now() - (SELECT min(due_at) FROM {table})))
                       AS overdue_trigger_seconds,
                   coalesce(extract(epoch FROM now() - min(created_at)), 0)
                       AS unsettled_fire_seconds
            FROM fire WHERE outcome IS NULL
            """,
            {
                "overdue_trigger_seconds": "How long the most overdue trigger has been due",
                "unsettled_fire_seconds": "Age of the oldest fire without an outcome",
            },
        ),
    )
