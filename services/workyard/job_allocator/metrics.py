"""What Prometheus reads about jobs and hosts."""

from workyard.kit.metrics import Reading

READINGS = (
    Reading(
        """
        SELECT tenant_id, folder_id, name AS process, coalesce(jobs, 0) AS pending_jobs,
               coalesce((SELECT extract(epoch FROM now() - created_at) FROM job WHERE id = first),
                        0) AS oldest_pending_job_seconds
        FROM process LEFT JOIN (
            SELECT process_id, count(*) AS jobs, min(id) AS first FROM pending GROUP BY process_id
        ) AS waiting ON process_id = process.id
        """,
        {
            "pending_jobs": "Jobs that wait for a robot",
            "oldest_pending_job_seconds": "How long the oldest of them has waited",
        },
    ),
    Reading(
        """
        SELECT tenant_id, min(machine) AS machine,
               count(*) FILTER (WHERE NOT lost) AS connected_hosts,
               sum((SELECT count(*) FROM job WHERE host_key = host.name_key AND ended_at IS NULL
                                               AND host_id = host.id)) AS running_jobs
        FROM host GROUP BY tenant_id, machine_key
        """,
        {"connected_hosts": "Runners that are not lost", "running_jobs": "Jobs that they hold"},
    ),
    Reading(
        """
        SELECT tenant_id, greatest(0, extract(epoch FROM (
            SELECT max(created_at - scheduled_at) FROM launch
            WHERE tenant_id = tenant.tenant_id AND created_at > now() - interval '1 minute'
        ))) AS fire_lateness_seconds
        FROM (SELECT DISTINCT tenant_id FROM process) AS tenant
        """,
        {"fire_lateness_seconds": "The last minute's longest time from a fire's instant to jobs"},
    ),
)
