"""What Prometheus reads about alerts."""

from workyard.kit.metrics import Reading

READINGS = (
    Reading(
        """
        SELECT tenant_id, code, severity, count(*) AS open_alerts FROM alert
        WHERE resolved_at IS NULL GROUP BY tenant_id, code, severity
        """,
        {"open_alerts": "Workyard's own alerts that are not resolved"},
    ),
)
