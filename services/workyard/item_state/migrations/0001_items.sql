-- An item's status is where its row is: in waiting, running or outcome.
-- Every secondary index is partial, so that no query picks one by mistake on empty statistics.

CREATE TYPE priority AS ENUM ('high', 'normal', 'low');

CREATE TABLE queue (
    LIKE definition INCLUDING ALL,
    paused boolean NOT NULL DEFAULT false,
    max_retries integer NOT NULL,
    retry_delay float8 NOT NULL,
    retry_backoff float8 NOT NULL,
    retry_abandoned boolean NOT NULL,
    abandon_after float8 NOT NULL,
    unique_reference boolean NOT NULL,
    sla float8,
    sla_risk float8,
    retention float8,
    reviewer text
);

-- Its items are out of reach already, and are removed bit by bit.
CREATE TABLE dropped_queue (id bigint PRIMARY KEY, dropped_at timestamptz NOT NULL DEFAULT now());

CREATE SEQUENCE item_id;

-- Written once, with the values that were sent. Tenant and folder are the queue's.
CREATE TABLE item (
    queue_id bigint NOT NULL,
    id bigint NOT NULL,
    created_at timestamptz NOT NULL,
    priority priority NOT NULL,
    retry_number integer NOT NULL DEFAULT 0,
    retry_of bigint,
    first_id bigint,  -- the first attempt, if this is a retry
    defer_until timestamptz,
    deadline timestamptz,
    created_by text NOT NULL,
    traceparent text NOT NULL,
    key text COLLATE "C",
    reference text COLLATE "C",
    sent_digest bytea,  -- set when the payload is corrected: a repeated add is compared with it
    payload text NOT NULL,  -- JSON, checked before it gets here; `json` would parse it again
    PRIMARY KEY (queue_id, id)
);

CREATE UNIQUE INDEX item_by_key ON item (queue_id, key, retry_number) WHERE key IS NOT NULL;
CREATE INDEX item_by_reference ON item (queue_id, reference, id) WHERE reference IS NOT NULL;
CREATE UNIQUE INDEX item_by_chain ON item (first_id, retry_number) WHERE first_id IS NOT NULL;

-- Rows are replaced, never updated: a claim would fail on one that moves between partitions.
CREATE TABLE waiting (
    queue_id bigint NOT NULL,
    id bigint NOT NULL,
    priority priority NOT NULL,
    retry_number integer NOT NULL,
    size integer NOT NULL,  -- of the payload
    deferred boolean NOT NULL,
    defer_until timestamptz,
    deadline timestamptz,
    key text,
    reference text COLLATE "C"
) PARTITION BY LIST (deferred);

CREATE TABLE ready PARTITION OF waiting (PRIMARY KEY (queue_id, id)) FOR VALUES IN (false)
WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000,
      autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

CREATE INDEX claim_order ON ready (queue_id, (deadline IS NULL), priority, deadline, id)
WHERE NOT deferred;
CREATE INDEX ready_after_deferral ON ready (queue_id, defer_until) WHERE defer_until IS NOT NULL;

CREATE TABLE deferred PARTITION OF waiting (PRIMARY KEY (queue_id, id)) FOR VALUES IN (true);

CREATE INDEX deferred_by_time ON deferred (queue_id, defer_until) WHERE defer_until IS NOT NULL;
CREATE INDEX deferred_by_deadline ON deferred (queue_id, deadline) WHERE deadline IS NOT NULL;

CREATE TABLE running (
    queue_id bigint NOT NULL,
    id bigint PRIMARY KEY,
    priority priority NOT NULL,
    retry_number integer NOT NULL,
    size integer NOT NULL,
    defer_until timestamptz,
    deadline timestamptz,
    started_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL,  -- the last sign of life
    lease float8,
    job_id bigint,
    claim text NOT NULL,
    holder text NOT NULL,  -- the key or job that claimed
    worker text NOT NULL,
    key text,
    reference text,
    progress text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

CREATE TABLE outcome (
    queue_id bigint NOT NULL,
    id bigint NOT NULL,
    ended_at timestamptz NOT NULL,
    priority priority NOT NULL,
    defer_until timestamptz,
    deadline timestamptz,
    started_at timestamptz,
    job_id bigint,
    status text NOT NULL,
    ended_as text,  -- the status that work left it in; null if it was deleted before
    claim text,
    holder text,
    worker text,
    progress text,
    output json,
    error_type text,
    error json,
    abandoned_because text,
    late_result json,
    review_status text,  -- null: none
    reviewer text,
    PRIMARY KEY (queue_id, id)
);

CREATE INDEX outcome_by_status ON outcome (queue_id, status, id) WHERE status <> 'successful';
CREATE INDEX outcome_by_job ON outcome (queue_id, job_id, id) WHERE job_id IS NOT NULL;
CREATE INDEX outcome_by_reviewer ON outcome (queue_id, reviewer, id) WHERE reviewer IS NOT NULL;

-- Plans are pinned, so sampling these tables again and again would only cost time.
ALTER TABLE item SET (autovacuum_analyze_threshold = 2000000000);
ALTER TABLE ready SET (autovacuum_analyze_threshold = 2000000000);
ALTER TABLE running SET (autovacuum_analyze_threshold = 2000000000);
ALTER TABLE outcome SET (autovacuum_analyze_threshold = 2000000000);

-- The lateral form keeps each join a single index probe, whatever the statistics say.
CREATE VIEW item_view AS
SELECT i.queue_id, i.id,
       coalesce(o.status, CASE WHEN r.id IS NULL THEN 'new' ELSE 'in_progress' END) AS status,
       i.payload, i.key, i.reference,
       coalesce(o.priority, r.priority, w.priority)::text AS priority,
       coalesce(o.defer_until, r.defer_until, w.defer_until) AS defer_until,
       coalesce(o.deadline, r.deadline, w.deadline) AS deadline,
       w.deferred, i.created_at, i.created_by, i.retry_of, i.retry_number,
       coalesce(i.first_id, i.id) AS first_id,
       coalesce(o.claim, r.claim) AS claim,
       coalesce(o.holder, r.holder) AS holder,
       coalesce(o.started_at, r.started_at) AS started_at,
       coalesce(o.worker, r.worker) AS worker,
       coalesce(o.job_id, r.job_id) AS job_id,
       coalesce(o.progress, r.progress) AS progress,
       o.ended_at, o.ended_as, o.output, o.error_type, o.error, o.abandoned_because, o.late_result,
       coalesce(o.review_status, 'none') AS review_status, o.reviewer
FROM item AS i
LEFT JOIN LATERAL (SELECT * FROM outcome WHERE queue_id = i.queue_id AND id = i.id OFFSET 0) AS o
    ON true
LEFT JOIN LATERAL (SELECT * FROM running WHERE id = i.id AND o.id IS NULL OFFSET 0) AS r ON true
LEFT JOIN LATERAL (SELECT * FROM waiting
                   WHERE queue_id = i.queue_id AND id = i.id AND o.id IS NULL OFFSET 0) AS w ON true;

-- Adding, claiming and finishing are read from the tables above. Only other changes come here.
CREATE TABLE history (
    queue_id bigint NOT NULL,
    item_id bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    time timestamptz NOT NULL DEFAULT clock_timestamp(),
    by_user text NOT NULL,
    action text NOT NULL,
    from_status text NOT NULL,
    to_status text NOT NULL,
    details json,
    claim text,
    holder text,
    PRIMARY KEY (queue_id, item_id, id)
);

CREATE TABLE comment (
    queue_id bigint NOT NULL,
    item_id bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    created_at timestamptz NOT NULL DEFAULT now(),
    by_user text NOT NULL,
    text text NOT NULL,
    PRIMARY KEY (queue_id, item_id, id)
);

-- For queues with unique references. Retention leaves these rows.
CREATE TABLE taken_reference (
    queue_id bigint NOT NULL,
    reference text COLLATE "C" NOT NULL,
    item_id bigint NOT NULL,
    PRIMARY KEY (queue_id, reference)
);

-- The keys of items that retention has removed.
CREATE TABLE retired_key (
    queue_id bigint NOT NULL,
    key text COLLATE "C" NOT NULL,
    item_id bigint NOT NULL,
    digest bytea NOT NULL,
    item json NOT NULL,  -- without payload and output
    retired_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (queue_id, key)
);

CREATE INDEX ON retired_key (retired_at);

-- Adds and claims that had an effect, so that a repeat has none.
CREATE TABLE request (
    caller text COLLATE "C" NOT NULL,
    request_id text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    digest bytea NOT NULL,
    reply bytea NOT NULL,
    PRIMARY KEY (caller, request_id)
);

CREATE INDEX ON request (created_at);
ALTER TABLE request ALTER reply SET STORAGE EXTERNAL;  -- A day is too short to repay compressing.

-- Changes to a queue's numbers. Each connection has its own row, so writers never wait.
-- Past minutes are folded into the row with slot 0.
CREATE TABLE counter (
    queue_id bigint NOT NULL,
    slot integer NOT NULL DEFAULT pg_backend_pid(),
    minute timestamptz NOT NULL DEFAULT date_trunc('minute', now()),
    added bigint NOT NULL DEFAULT 0,
    ended_well bigint NOT NULL DEFAULT 0,
    ended_badly bigint NOT NULL DEFAULT 0,
    ready bigint NOT NULL DEFAULT 0,
    deferred bigint NOT NULL DEFAULT 0,
    in_progress bigint NOT NULL DEFAULT 0,
    successful bigint NOT NULL DEFAULT 0,
    failed bigint NOT NULL DEFAULT 0,
    abandoned bigint NOT NULL DEFAULT 0,
    retried bigint NOT NULL DEFAULT 0,
    deleted bigint NOT NULL DEFAULT 0,
    business_failures bigint NOT NULL DEFAULT 0,
    application_failures bigint NOT NULL DEFAULT 0,
    timed bigint NOT NULL DEFAULT 0,
    microseconds bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (queue_id, slot, minute)
) WITH (fillfactor = 30, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE TABLE minute_count (
    queue_id bigint NOT NULL,
    minute timestamptz NOT NULL,
    added bigint NOT NULL,
    ended_well bigint NOT NULL,
    ended_badly bigint NOT NULL,
    PRIMARY KEY (queue_id, minute)
);

-- A queue is in such an episode for as long as its row is here.
CREATE TABLE deadline_episode (
    queue_id bigint NOT NULL,
    code text NOT NULL,
    PRIMARY KEY (queue_id, code)
);

CREATE TABLE ended_job (
    id bigint PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- What queue-monitor asks about a job that has ended.
CREATE TABLE job_fact (
    job_id bigint NOT NULL,
    queue_id bigint NOT NULL,
    fact text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (job_id, queue_id, fact)
);

CREATE FUNCTION lock_number(name text) RETURNS bigint LANGUAGE sql STABLE
RETURN hashtextextended(current_setting('search_path') || name, 0);

-- The start of every add and claim. A function, because its reads see what was committed
-- while it waited for its locks, and the calling statement's reads do not.
CREATE FUNCTION enter_queue(queue_id bigint, version timestamptz, job_id bigint, request text)
RETURNS queue LANGUAGE plpgsql AS $$
DECLARE
    entered queue;
BEGIN
    IF request IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(lock_number('request ' || request));
    END IF;
    IF job_id IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock_shared(lock_number('job ' || job_id));
        IF EXISTS (SELECT FROM ended_job WHERE id = job_id) THEN
            RAISE raise_exception USING MESSAGE = 'the job has ended';
        END IF;
    END IF;
    PERFORM pg_advisory_xact_lock_shared(lock_number('queue ' || queue_id));
    SELECT * INTO entered FROM queue WHERE id = queue_id AND updated_at = coalesce(version, updated_at);
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = 'the queue has changed';
    END IF;
    RETURN entered;
END $$;
