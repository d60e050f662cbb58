CREATE TABLE alert (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,  -- 0: the whole tenant
    subject text NOT NULL,
    code text NOT NULL,
    kind text NOT NULL DEFAULT '',  -- of the subject, where its name is not enough
    severity text NOT NULL,
    message text NOT NULL,
    count bigint NOT NULL,
    created_at timestamptz NOT NULL,
    last_seen_at timestamptz NOT NULL,
    resolved_at timestamptz,
    resolved_by text,
    state text GENERATED ALWAYS AS
        (CASE WHEN resolved_at IS NULL THEN 'open' ELSE 'resolved' END) STORED
);

CREATE UNIQUE INDEX ON alert (tenant_id, folder_id, subject, code, kind) WHERE resolved_at IS NULL;
CREATE INDEX ON alert (tenant_id, state, id);
CREATE INDEX ON alert (tenant_id, id);
CREATE INDEX ON alert (tenant_id, resolved_at);

-- Trouble can be heard of after its end, and must not leave an alert open then.
CREATE TABLE all_clear (
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,
    subject text NOT NULL,
    code text NOT NULL,
    kind text NOT NULL,
    time timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, folder_id, subject, code, kind)
);

-- A count cannot tell a repeated event from a repeated cause.
CREATE TABLE counted_event (
    id uuid PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX ON counted_event (time);

CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_id uuid NOT NULL UNIQUE,
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,
    folder text,  -- kept, because the folder may be deleted
    time timestamptz NOT NULL,
    "user" text NOT NULL,
    user_key text NOT NULL,
    action text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    name_key text NOT NULL,
    before json NOT NULL,
    after json NOT NULL
);

CREATE INDEX ON audit (tenant_id, id);
CREATE INDEX ON audit (tenant_id, name_key, id);

CREATE TABLE webhook (
    LIKE definition INCLUDING ALL,
    enabled boolean NOT NULL DEFAULT true,
    secret text NOT NULL,
    failed_rounds integer NOT NULL DEFAULT 0,
    alerted boolean NOT NULL DEFAULT false,
    resting_until timestamptz NOT NULL
);

CREATE TABLE delivery (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL,
    webhook_id bigint NOT NULL REFERENCES webhook ON DELETE CASCADE,
    event_id uuid NOT NULL,
    event text NOT NULL,
    body bytea,  -- null once delivered
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    last_attempt_at timestamptz,
    next_attempt_at timestamptz DEFAULT clock_timestamp(),  -- null once delivered
    status integer,
    error text,
    state text GENERATED ALWAYS AS
        (CASE WHEN next_attempt_at IS NULL THEN 'delivered' ELSE 'pending' END) STORED,
    UNIQUE (webhook_id, event_id)
);

CREATE INDEX ON delivery (webhook_id, id);
CREATE INDEX ON delivery (webhook_id, next_attempt_at) WHERE next_attempt_at IS NOT NULL;
CREATE INDEX ON delivery (tenant_id, created_at);
