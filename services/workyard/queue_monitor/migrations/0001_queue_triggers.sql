CREATE TABLE queue_trigger (
    LIKE any_trigger INCLUDING ALL,

    -- Copied from the definition.
    queue text NOT NULL,
    queue_key text NOT NULL,
    min_items int NOT NULL,
    max_jobs int NOT NULL,
    items_per_job int,
    max_wait float8,

    due_at timestamptz,
    marks bigint NOT NULL DEFAULT 0,  -- an evaluation clears due_at only if no mark came meanwhile
    traceparent text,  -- of the first event since the last evaluation
    version bigint NOT NULL DEFAULT 0,  -- an evaluation counts only if this has not moved

    queue_id bigint,
    added bigint NOT NULL DEFAULT 0,  -- the queue's running total at the last evaluation
    added_at_launch bigint NOT NULL DEFAULT 0,

    setbacks int NOT NULL DEFAULT 0,
    wait_until timestamptz,
    retried boolean NOT NULL DEFAULT false,  -- it has fired since the last setback
    setback text
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE INDEX ON queue_trigger (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON queue_trigger (tenant_id, folder_id, queue_key);

-- Queue triggers and their fires have even ids, and time triggers and theirs odd ones.
ALTER TABLE queue_trigger ALTER id SET INCREMENT BY 2 SET START WITH 2 RESTART;
ALTER TABLE fire ALTER id SET INCREMENT BY 2 SET START WITH 2 RESTART;

ALTER TABLE fire ADD FOREIGN KEY (trigger_id) REFERENCES queue_trigger ON DELETE CASCADE;
ALTER TABLE faulted_job ADD FOREIGN KEY (trigger_id) REFERENCES queue_trigger ON DELETE CASCADE;

-- Jobs whose end the next evaluation judges. The rows stay a while, so that repeats are known.
CREATE TABLE ended_job (
    id bigint PRIMARY KEY,
    trigger_id bigint NOT NULL REFERENCES queue_trigger ON DELETE CASCADE,
    state text NOT NULL,
    ended_at timestamptz NOT NULL,
    judged boolean NOT NULL DEFAULT false
);

CREATE INDEX ON ended_job (trigger_id, judged);
CREATE INDEX ON ended_job (ended_at);
