"""The one statement that records a worker's results and hands it its next items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from asyncpg import Record
from msgspec import Struct

from workyard.contracts import limits
from workyard.contracts.documents import NULL, decode, encode
from workyard.contracts.items import ReferencePrefix, Report
from workyard.contracts.values import LONGEST_DURATION
from workyard.item_state import counters, deferral, item_log
from workyard.item_state.queues import StoredQueue
from workyard.kit.database import Connection, array_text
from workyard.kit.keys import Caller
from workyard.kit.service import OUTBOX, Service

# The rest of a reply's 16 MiB is room for the other fields of a thousand items.
_PAYLOAD_BYTES = 12 * limits.MIB
_NOW = "(SELECT now FROM q)"
_ANY_SETBACK = "(SELECT cardinality($18::text[]) > 0)"  # Without one, whole steps are skipped.

_RECORD_RESULTS = f"""
    report AS (
        SELECT unnest($14::text::bigint[]) AS id, unnest($15::text::text[]) AS claim,
               unnest($16::text::text[]) AS status, unnest($17::bytea[]) AS output,
               unnest($18::text[]) AS error_type, unnest($19::bytea[]) AS error,
               unnest($20::timestamptz[]) AS defer_until, unnest($21::timestamptz[]) AS deadline
    ), ended AS (
        -- BETWEEN leaves the planner no choice but to probe `running` for each report.
        DELETE FROM running AS r USING report AS p
        WHERE r.id BETWEEN p.id AND p.id AND r.queue_id = (SELECT id FROM q)
          AND coalesce(r.claim = p.claim, r.holder = $5)
        -- What every row needs comes first: each later step reads only as far as it must.
        RETURNING r.id, CASE WHEN r.retry_number < (SELECT max_retries FROM q)
                  AND (p.error_type = 'application'
                       OR p.status = 'abandoned' AND (SELECT retry_abandoned FROM q))
                 THEN 'retried' ELSE p.status END AS status,
            r.key, r.reference, p.error_type, r.priority, r.started_at, r.claim, r.holder, r.worker,
            r.job_id, r.defer_until, r.deadline, r.progress, p.output, p.error, r.retry_number,
            r.size, p.defer_until AS new_defer_until, p.deadline AS new_deadline
    ), finished AS (
        INSERT INTO outcome (queue_id, id, ended_at, priority, defer_until, deadline, started_at,
                             job_id, status, ended_as, claim, holder, worker, progress, output,
                             error_type, error, abandoned_because, reviewer)
        SELECT $1, id, {_NOW}, priority, defer_until, deadline, started_at, job_id, status,
               status, claim, holder, worker, progress, convert_from(output, 'UTF8')::json,
               error_type, convert_from(error, 'UTF8')::json, $22::text,
               CASE WHEN status IN ('failed', 'abandoned') THEN (SELECT reviewer FROM q) END
        FROM ended WHERE status <> 'postponed'
        RETURNING status, ended_as, error_type, abandoned_because, started_at, ended_at
    ), retries AS (
        INSERT INTO item (queue_id, id, created_at, priority, retry_number, retry_of, first_id,
                          defer_until, deadline, created_by, traceparent, key, reference, payload)
        SELECT $1, nextval('item_id'), q.now, e.priority, e.retry_number + 1, e.id,
               coalesce(i.first_id, e.id),
               q.now + make_interval(secs => least(
                   q.retry_delay * q.retry_backoff ^ e.retry_number, {LONGEST_DURATION}))
                   * nullif(sign(q.retry_delay), 0),
               e.deadline, 'workyard', i.traceparent, e.key, e.reference, i.payload
        FROM q, ended AS e,
             LATERAL (SELECT * FROM item WHERE queue_id = $1 AND id = e.id OFFSET 0) AS i
        WHERE e.status = 'retried' AND {_ANY_SETBACK}
        RETURNING id, priority, retry_number, octet_length(payload) AS size, defer_until,
                  deadline, key, reference
    ), back AS (
        INSERT INTO waiting
        SELECT $1, id, priority, retry_number, size, coalesce(defer_until > {_NOW}, false),
               defer_until, deadline, key, reference
        FROM (SELECT * FROM retries
              UNION ALL
              SELECT id, priority, retry_number, size, new_defer_until,
                     coalesce(new_deadline, deadline), key, reference
              FROM ended WHERE status = 'postponed' AND {_ANY_SETBACK}) AS again
        RETURNING deferred
    ), postponements AS (
        INSERT INTO history (queue_id, item_id, by_user, claim, holder,
                             time, action, from_status, to_status, details)
        SELECT $1, id, worker, claim, holder, step.*
        FROM ended, LATERAL (VALUES
            (started_at, 'claimed', 'new', 'in_progress', json_build_object('job_id', job_id)),
            ({_NOW}, 'postponed', 'in_progress', 'new',
             json_build_object('defer_until', new_defer_until,
                               'deadline', coalesce(new_deadline, deadline)))) AS step
        WHERE status = 'postponed' AND {_ANY_SETBACK}
    ), job_facts AS (
        INSERT INTO job_fact
        SELECT $3, $1, 'had_result' FROM ended
        WHERE $3 IS NOT NULL AND (status <> 'postponed' OR new_defer_until > {_NOW}) LIMIT 1
        ON CONFLICT DO NOTHING
    )
    """

_TAKE_ITEMS = f"""
    head AS MATERIALIZED (
        SELECT ctid, size FROM ready
        WHERE queue_id = (SELECT id FROM q) AND NOT deferred
          AND ($12::text IS NULL OR reference = $12)
          AND ($13::text IS NULL OR starts_with(reference, $13))
        ORDER BY (deadline IS NULL), priority, deadline, id
        LIMIT (SELECT CASE WHEN paused THEN 0 ELSE $8::integer END FROM q)
        FOR UPDATE SKIP LOCKED
    ), taken AS (
        DELETE FROM ready WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM (SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) AS total FROM head) AS h
            WHERE total <= {_PAYLOAD_BYTES}))
        RETURNING id, key, reference, priority, deadline, defer_until, retry_number, size
    ), started AS (
        INSERT INTO running
        SELECT $1, id, priority, retry_number, size, defer_until, deadline, {_NOW}, {_NOW},
               $9::float8, $3, id || '.' || $10, $5, $6, key, reference
        FROM taken
    ), remembered AS (
        INSERT INTO request (caller, request_id, digest, reply)
        SELECT $5, $4, $11, convert_to(json_build_array($10, array_agg(id))::text, 'UTF8')
        FROM taken HAVING $4 IS NOT NULL AND count(*) > 0
    )
    """


def _event(name: str, source: str, **fields: str) -> str:
    pairs = ", ".join(f"'{field}', {value}" for field, value in fields.items())
    return f"SELECT '{name}', json_build_object({pairs}) FROM {source} HAVING count(*) > 0"


def _item_event(name: str, source: str, **fields: str) -> str:
    """Its data is an `ItemColumns`."""
    known = {"ids": "array_agg(id)", "keys": _if_any("key"), "references": _if_any("reference")}
    return _event(name, source, queue="(SELECT name FROM q)", **known, **fields)


def _if_any(column: str) -> str:
    return f"CASE WHEN count({column}) > 0 THEN array_agg({column}) END"


def _trouble(status: str, severity: str, what_happened: str) -> str:
    return _event(
        "TroubleSeen",
        f"ended WHERE status = '{status}' AND {_ANY_SETBACK}",
        code=f"'items_{status}'",
        severity=f"'{severity}'",
        message=f"format('Items of queue ''%s'' {what_happened}, such as item %s.', "
        "(SELECT name FROM q), max(id))",
        count="count(*)",
    )


_EVENTS = " UNION ALL ".join(
    [
        _item_event(
            "ItemFinished",
            "ended WHERE status <> 'postponed'",
            statuses=f"array_agg(status) FILTER (WHERE {_ANY_SETBACK})",
            error_types=f"array_agg(error_type) FILTER (WHERE {_ANY_SETBACK})",
        ),
        _item_event("ItemAdded", "retries"),
        _item_event("ItemStarted", "taken", job_id="$3"),
        _event(
            "ItemsReady",
            f"ended WHERE status = 'postponed' AND {_ANY_SETBACK}",
            queue="(SELECT name FROM q)",
        ),
        _trouble("failed", "warning", "have failed"),
        _trouble("abandoned", "error", "were abandoned"),
    ]
)

_COUNT = counters.adding(
    f"""
    FROM (SELECT count(*) AS total,
                 {", ".join(f"{sql} AS {name}" for name, sql in counters.OF_FINAL_ITEMS.items())}
          FROM finished) AS f, moved
    WHERE moved.ended + moved.taken > 0
    """,
    added="f.retried",
    ended_well="f.successful",
    ended_badly="f.total - f.successful",
    ready="moved.ready - moved.taken",
    deferred="moved.deferred",
    in_progress="moved.taken - moved.ended",
    **{name: f"f.{name}" for name in counters.OF_FINAL_ITEMS},
)

STATEMENT = f"""
    WITH q AS MATERIALIZED (
        SELECT *, clock_timestamp() AS now FROM enter_queue($1, $2, $3, $5::text || ' ' || $4::text)
    ), {_RECORD_RESULTS}, {_TAKE_ITEMS}, moved AS MATERIALIZED (
        SELECT (SELECT count(*) FROM ended) AS ended, (SELECT count(*) FROM taken) AS taken,
               count(*) FILTER (WHERE NOT deferred) AS ready,
               count(*) FILTER (WHERE deferred) AS deferred
        FROM back
    ), counted AS ({_COUNT}), announced AS (
        INSERT INTO outbox (tenant_id, folder_id, subject, traceparent, type, data)
        SELECT tenant_id, folder_id, name, $7, event.* FROM ({_EVENTS}) AS event, q
    )
    SELECT t.id, textsend(i.payload), t.key, t.reference, t.priority::text, t.defer_until,
           t.deadline, i.created_at, i.retry_of, t.retry_number,
           CASE WHEN i.first_id IS NOT NULL THEN i.first_id || ARRAY(
               SELECT id FROM item WHERE first_id = i.first_id ORDER BY retry_number) END
    FROM (SELECT * FROM taken ORDER BY (deadline IS NULL), priority, deadline, id) AS t,
         LATERAL (SELECT payload, created_at, retry_of, first_id FROM item
                  WHERE queue_id = $1 AND id = t.id OFFSET 0) AS i
    UNION ALL
    -- The last row sums up the call.
    SELECT NULL, json_send(json_build_object(
               'now', {_NOW}, 'ready', ready, 'deferred', deferred,
               'retried', ARRAY(SELECT id FROM ended WHERE status = 'retried' AND {_ANY_SETBACK}),
               'retries', ARRAY(SELECT id FROM retries),
               'recorded', CASE WHEN ended < $23::integer THEN ARRAY(SELECT id FROM ended) END)),
           NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM moved
    """


class Wanted(NamedTuple):
    limit: int = 0
    lease: float | None = None
    nonce: str = ""
    request_id: str | None = None
    reference: str | ReferencePrefix | None = None


class Summary(Struct):
    now: datetime
    ready: int
    """How many items became ready, too late for this statement to take them."""
    deferred: int
    retried: list[int]
    retries: list[int]
    recorded: set[int] | None
    """None: every report was."""


def request_digest(queue: StoredQueue) -> bytes:
    return b"claim %d" % queue.id


@dataclass
class Exchange:
    queue: StoredQueue
    caller: Caller
    traceparent: str
    reports: Sequence[Report] = ()
    """At most one for each item."""
    wanted: Wanted = field(default_factory=Wanted)
    abandoned_because: str | None = None
    """Given, the reports' items are abandoned instead."""
    taken: list[Record] = field(init=False)
    summary: Summary = field(init=False)

    async def run(self, db: Connection) -> None:
        caller, wanted, reference = self.caller, self.wanted, self.wanted.reference
        prefix = reference.prefix if isinstance(reference, ReferencePrefix) else None
        self.taken = await db.fetch(
            STATEMENT,
            *(self.queue.id, self.queue.version, caller.job_id, wanted.request_id),
            *(caller.id, caller.user, self.traceparent),
            *(wanted.limit, wanted.lease, wanted.nonce, request_digest(self.queue)),
            *(None if prefix else reference, prefix),
            *self._report_columns(),
            *(self.abandoned_because, len(self.reports)),
        )
        self.summary = decode(self.taken.pop()[1], Summary)

    def _report_columns(self) -> list[Any]:
        # In the order of their ids, so that two calls cannot deadlock.
        reports = sorted(self.reports, key=attrgetter("id"))
        abandoned = self.abandoned_because and "abandoned"
        statuses = [abandoned or report.status for report in reports]
        outputs = [None if report.output == NULL else report.output for report in reports]
        columns = [
            array_text([report.id for report in reports]),
            array_text([report.claim for report in reports]),
            array_text(statuses),
            outputs if any(outputs) else [],
        ]
        if statuses.count("successful") == len(statuses):
            return [*columns, [], [], [], []]  # An empty array is read as nulls.
        return [
            *columns,
            [report.error and report.error.type for report in reports],
            [report.error and encode(report.error) for report in reports],
            [report.defer_until for report in reports],
            [report.deadline for report in reports],
        ]

    @property
    def unrecorded(self) -> list[Report]:
        recorded = self.summary.recorded
        return [] if recorded is None else [r for r in self.reports if r.id not in recorded]

    def announce(self, service: Service) -> None:
        """Call it after the commit."""
        summary, about = self.summary, self.queue.about(self.traceparent)
        if self.taken or self.reports:
            service.wakeups.ring_here(OUTBOX)
        if summary.ready:
            service.wakeups.ring(self.queue.topic)
        if summary.deferred:
            service.wakeups.ring_here(deferral.TOPIC)
        by_status: dict[str, list[int]] = defaultdict(list)
        retried = set(summary.retried)
        abandoned = self.abandoned_because and "abandoned"
        for report in self.reports:
            if summary.recorded is None or report.id in summary.recorded:
                status = "retried" if report.id in retried else abandoned or report.status
                by_status[status].append(report.id)
        who = {"worker": self.caller.user, "job_id": self.caller.job_id}
        item_log.tell(service, "item.postponed", about, by_status.pop("postponed", ()), **who)
        for name, ids in by_status.items():
            reason = self.abandoned_because
            item_log.tell(service, "item.finished", about, ids, status=name, reason=reason, **who)
        if retried:
            retry_of = item_log.id_ranges(retried)
            item_log.tell(service, "item.added", about, summary.retries, retry_of=retry_of)
        item_log.tell(service, "item.started", about, [row[0] for row in self.taken], **who)
