CREATE TABLE time_trigger (
    LIKE any_trigger INCLUDING ALL,

    -- Copied from the definition.
    cron text NOT NULL,
    count int NOT NULL,
    strategy text,
    on_misfire text NOT NULL,
    on_non_working_day text NOT NULL,

    next_fire_at timestamptz,
    next_skip_at timestamptz,  -- a tick that the calendar rules out, which gets a record
    catch_up_for timestamptz,  -- the last missed tick, while a catch-up is owed
    covered_until timestamptz NOT NULL DEFAULT now(),  -- earlier misses are owed nothing more
    served timestamp[] NOT NULL DEFAULT '{}',  -- unmoved ticks that had their turn by the last edit
    due_at timestamptz,

    FOREIGN KEY (tenant_id, calendar_key) REFERENCES calendar (tenant_id, name_key)
) WITH (fillfactor = 70);

CREATE INDEX ON time_trigger (due_at) WHERE due_at IS NOT NULL;

-- Time triggers and their fires have odd ids, and queue triggers and theirs even ones.
ALTER TABLE time_trigger ALTER id SET INCREMENT BY 2;
ALTER TABLE fire ALTER id SET INCREMENT BY 2;

ALTER TABLE fire ADD FOREIGN KEY (trigger_id) REFERENCES time_trigger ON DELETE CASCADE;
ALTER TABLE faulted_job ADD FOREIGN KEY (trigger_id) REFERENCES time_trigger ON DELETE CASCADE;

CREATE INDEX ON fire (trigger_id, id) WHERE missed IS NOT NULL;

-- Tenants that have been given their first calendar, which they are free to delete.
CREATE TABLE furnished_tenant (id bigint PRIMARY KEY);
