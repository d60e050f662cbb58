"""Reading the workers' ledgers, and what Workyard has stored."""

import json

from tests.faults.checker import POISON
from tests.faults.cluster import BULK, TICK_SECONDS, TRIGGERED
from tests.faults.ledger import Attempt, Fire, Job, Stored
from workyard.contracts.addresses import PATHS
from workyard.kit.database import schema_of

POISONED_EVENT = "ffffffff-ffff-"  # how the ids of well-formed poison events begin

_SCHEMAS = tuple(map(schema_of, PATHS))
_ATTEMPTS = """
    SELECT v.id, queue.name, (payload::json->>'serial')::bigint, payload::json->>'plan',
           retry_of, status,
           v.claim, output::text, error_type, abandoned_because IS NOT NULL, late_result->>'status',
           date_part('epoch', started_at), date_part('epoch', ended_at), ended_as
    FROM item_view AS v JOIN queue ON queue.id = queue_id
    """
_HISTORY = """
    SELECT item_id, date_part('epoch', time), from_status, to_status, action, claim
    FROM history ORDER BY id
    """
_FIRES = """
    SELECT id, CASE WHEN cause = 'schedule' THEN date_part('epoch', scheduled_at)::bigint END,
           outcome, jobs, date_part('epoch', last_missed_at)::bigint, missed
    FROM (TABLE trigger_scheduler.fire UNION ALL TABLE queue_monitor.fire) AS fire
    """
_JOBS = """
    SELECT job.id, fire_id, trigger, host, state, date_part('epoch', job.created_at),
           date_part('epoch', started_at), date_part('epoch', ended_at)
    FROM job_allocator.job JOIN job_allocator.launch ON launch.id = launch_id
    """
_UNFINISHED = frozendict(
    {
        "waiting items": "item_state.waiting",
        "running items": "item_state.running",
        "jobs": "job_allocator.job WHERE ended_at IS NULL",
        "time fires": "trigger_scheduler.fire WHERE outcome IS NULL",
        "queue fires": "queue_monitor.fire WHERE outcome IS NULL",
        **{f"outbox of {schema}": f"{schema}.outbox" for schema in _SCHEMAS},
    }
)


def read_workers(folder, ledger):
    kinds = {"claimed": ledger.claims, "ran": ledger.runs, "acknowledged": ledger.results}
    for file in folder.glob("worker-*"):
        # What follows the last line break was cut short by a kill.
        for kind, *entry in map(json.loads, file.read_text().split("\n")[:-1]):
            kinds[kind].append(tuple(entry))
    ledger.job_starts += map(int, (folder / "jobs").read_text().split())


async def unfinished(db):
    """Name the work that is left, as of one instant."""
    tests = ", ".join(f"EXISTS (SELECT FROM {rows})" for rows in _UNFINISHED.values())
    found = await db.fetchrow(f"SELECT {tests}")
    return [name for name, exists in zip(_UNFINISHED, found, strict=True) if exists]


async def read_stored(db, client, first_tick, last_tick):
    statistics = {q: await client.request("GET", f"/queues/{q}/stats") for q in (BULK, TRIGGERED)}
    letters = [*await db.fetch(f"SELECT message_id FROM {s}.dead_letter") for s in _SCHEMAS]
    return Stored(
        attempts=await _attempts(db),
        fires=[Fire(*row) for row in await db.fetch(_FIRES)],
        ticks=range(first_tick, last_tick, TICK_SECONDS),
        jobs=[Job(*row) for row in await db.fetch(_JOBS)],
        statistics=statistics,
        outboxes={s: await db.fetchval(f"SELECT count(*) FROM {s}.outbox") for s in _SCHEMAS},
        dead_letters={str(row[0]).replace(POISONED_EVENT, POISON) for row in letters},
    )


async def _attempts(db):
    histories = {}
    for item_id, *entry in await db.fetch(_HISTORY):
        histories.setdefault(item_id, []).append(entry)
    attempts = []
    for *row, ended_as in await db.fetch(_ATTEMPTS):
        attempt = Attempt(*row, [], [])
        history = histories.get(attempt.id, [])
        # The last claim and its end have no rows in `history`.
        steps = [entry[:3] for entry in history]
        if attempt.started_at:
            steps.append((attempt.started_at, "new", "in_progress"))
        if ended_as:
            steps.append((attempt.ended_at, "in_progress", ended_as))
        steps.sort(key=lambda step: step[0])
        attempts.append(
            attempt._replace(
                output=json.loads(attempt.output or "null"),
                moves=[(None, "new"), *((before, after) for _, before, after in steps)],
                postponed_claims=[claim for *_, action, claim in history if action == "postponed"],
            )
        )
    return attempts
