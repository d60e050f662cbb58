-- Tables that every service has in its own schema.

CREATE TABLE outbox (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    type text NOT NULL,
    time timestamptz NOT NULL DEFAULT clock_timestamp(),
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,  -- 0: the whole tenant
    subject text NOT NULL,
    traceparent text NOT NULL,
    data json NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Rows live for milliseconds, so compressing them is wasted work.
ALTER TABLE outbox ALTER data SET STORAGE EXTERNAL;

CREATE TABLE dead_letter (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint,  -- null: the message did not say
    created_at timestamptz NOT NULL DEFAULT now(),
    is_event boolean NOT NULL,
    routing_key text NOT NULL,
    message_id text,
    traceparent text NOT NULL,
    body bytea NOT NULL,
    digest text NOT NULL,
    code text NOT NULL,
    reason text NOT NULL
);

CREATE INDEX ON dead_letter (tenant_id, id);
CREATE INDEX ON dead_letter (digest);

CREATE TABLE directory_copy (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    snapshot json,
    polled_at timestamptz NOT NULL,
    steady_since timestamptz NOT NULL  -- when the last outage ended
);

INSERT INTO directory_copy (polled_at, steady_since) VALUES ('-infinity', now());

-- Never holds a row: tables of named definitions are made LIKE it.
CREATE TABLE definition (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,  -- 0: the whole tenant
    name text NOT NULL,
    name_key text NOT NULL,
    spec json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, folder_id, name_key)
);

-- `#>>` fails on a document that holds \u0000 anywhere.
CREATE FUNCTION json_field(document json, path text[]) RETURNS text LANGUAGE sql STABLE
RETURN replace(replace(document::text, '\\', '\u005c'), '\u0000', '\ufffd')::json #>> path;
