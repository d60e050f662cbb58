CREATE TABLE process (
    LIKE definition INCLUDING ALL,
    runtime text NOT NULL,
    priority smallint NOT NULL,
    arguments json NOT NULL,
    program json NOT NULL,  -- command, cwd and env
    faulted_at timestamptz  -- set while its alert about faulted jobs stands
);

CREATE TABLE account (
    LIKE definition INCLUDING ALL,
    folder_ids bigint[],  -- null: every folder
    os_user text
);

CREATE TABLE machine (
    LIKE definition INCLUDING ALL,
    folder_ids bigint[],  -- null: every folder
    slots json NOT NULL,
    account_keys text[] NOT NULL,
    lost_after interval NOT NULL
);

-- One runner. It names its machine and account, so that its jobs outlive their deletion.
CREATE TABLE host (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL,
    machine_key text NOT NULL,
    name_key text NOT NULL,
    account_key text NOT NULL,  -- empty: any account
    machine text NOT NULL,
    name text NOT NULL,
    account text,
    folder_ids bigint[],  -- what its key reaches
    connection text NOT NULL,
    replaced text[] NOT NULL DEFAULT '{}',  -- the latest connections before this one
    draining boolean NOT NULL,
    lost boolean NOT NULL DEFAULT false,
    lost_after interval NOT NULL,
    seen_at timestamptz NOT NULL,
    UNIQUE (tenant_id, machine_key, name_key, account_key)
) WITH (fillfactor = 50);

-- One fire, start or restart: what its jobs share, and what a repeat of it is told.
CREATE TABLE launch (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,
    created_at timestamptz NOT NULL,
    fire_id bigint,
    request text,  -- the caller and its request_id
    request_digest bytea,
    outcome text NOT NULL,
    jobs integer NOT NULL,
    reason text,
    arguments json NOT NULL,
    queue text,
    scheduled_at timestamptz,
    restart_of bigint,
    stop_after interval,
    kill_after interval,
    alert_pending_after interval,
    alert_running_after interval
);

CREATE UNIQUE INDEX ON launch (fire_id) WHERE fire_id IS NOT NULL;
CREATE UNIQUE INDEX ON launch (request, tenant_id) WHERE request IS NOT NULL;
CREATE INDEX ON launch (tenant_id, created_at);

CREATE TABLE job (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL,
    folder_id bigint NOT NULL,
    launch_id bigint NOT NULL,
    process_id bigint NOT NULL,
    process text NOT NULL,
    process_key text NOT NULL,
    trigger_id bigint,
    trigger text,
    trigger_key text,
    traceparent text NOT NULL,
    priority smallint NOT NULL,
    target_machine text,
    target_account text,
    created_at timestamptz NOT NULL,
    size integer NOT NULL,  -- bytes of arguments and output, by which replies are cut
    state text NOT NULL DEFAULT 'pending',
    reason text,

    started_at timestamptz,
    runtime text,
    program json,  -- until it ends, so that a repeated offer equals the first
    os_user text,
    host_id bigint,
    connection text,
    host text,
    host_key text,
    machine text,
    machine_key text,
    account text,
    account_key text,
    log_end integer NOT NULL DEFAULT 0,  -- in characters
    log_bytes integer NOT NULL DEFAULT 0,

    ended_at timestamptz,
    exit_code bigint,
    output json,
    succeeded_late boolean NOT NULL DEFAULT false,
    given_up boolean NOT NULL DEFAULT false,  -- it was ended without word from its runner
    reported boolean NOT NULL DEFAULT false,  -- its runner has said that the program is over

    stop_at timestamptz,
    kill_at timestamptz,
    alert_at timestamptz,
    due_at timestamptz GENERATED ALWAYS AS (least(stop_at, kill_at, alert_at)) STORED,
    pending_too_long boolean NOT NULL DEFAULT false,
    running_too_long boolean NOT NULL DEFAULT false
);

CREATE INDEX ON job (folder_id, id);
CREATE INDEX ON job (folder_id, state, id);
CREATE INDEX ON job (folder_id, process_key, id);
CREATE INDEX ON job (folder_id, trigger_key, id) WHERE trigger_key IS NOT NULL;
CREATE INDEX ON job (launch_id);
CREATE INDEX ON job (trigger_id) WHERE trigger_id IS NOT NULL AND ended_at IS NULL;
CREATE INDEX ON job (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON job (tenant_id, ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX ON job (process_id) WHERE pending_too_long AND state = 'pending';
CREATE INDEX ON job (process_id) WHERE running_too_long AND ended_at IS NULL;

-- It finds a host's jobs, and lets an account run only one of them.
CREATE UNIQUE INDEX ON job (host_key, tenant_id, account_key)
    WHERE host_key IS NOT NULL AND ended_at IS NULL;

-- The pending jobs. A table of their own leaves the planner one index for each question.
CREATE TABLE pending (
    id bigint PRIMARY KEY,
    tenant_id bigint NOT NULL,
    runtime text NOT NULL,
    machine_id bigint NOT NULL,  -- 0: any
    account_id bigint NOT NULL,  -- 0: any
    folder_id bigint NOT NULL,
    priority smallint NOT NULL,
    process_id bigint NOT NULL,
    signature bytea NOT NULL,  -- equal for equal process, arguments and target
    size integer NOT NULL,
    stop_at timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Whoever can run one job of a lane can run them all, so only the heads of lanes are read.
CREATE INDEX lane ON pending
    (tenant_id, runtime, machine_id, account_id, folder_id, priority DESC, id);
CREATE INDEX ON pending (signature);

CREATE TABLE job_log (
    job_id bigint NOT NULL REFERENCES job ON DELETE CASCADE,
    ends_at integer NOT NULL,  -- in characters
    text text NOT NULL,
    PRIMARY KEY (job_id, ends_at)
);
