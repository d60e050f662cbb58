CREATE TABLE tenant (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    settings json NOT NULL DEFAULT '{}',  -- only those that were set
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE folder (LIKE definition INCLUDING ALL, FOREIGN KEY (tenant_id) REFERENCES tenant);

CREATE TABLE "user" (LIKE definition INCLUDING ALL, FOREIGN KEY (tenant_id) REFERENCES tenant);

-- The keys themselves are never stored.
CREATE TABLE key (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenant,
    user_name text NOT NULL,
    user_key text NOT NULL,
    role text NOT NULL,
    folder_ids bigint[],  -- null: every folder
    description text NOT NULL,
    secret_fingerprint text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    signed_expiry timestamptz,  -- the expiry that the key itself carries
    revoked boolean NOT NULL DEFAULT false
);

CREATE INDEX ON key (tenant_id, id);

-- Random, not a counter: after a restore a counter would repeat versions that services have seen.
CREATE TABLE version (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version uuid NOT NULL DEFAULT gen_random_uuid()
);

INSERT INTO version DEFAULT VALUES;

CREATE FUNCTION new_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE version SET version = DEFAULT;
    RETURN NULL;
END $$;

CREATE TRIGGER changed BEFORE INSERT OR UPDATE OR DELETE ON tenant EXECUTE FUNCTION new_version();
CREATE TRIGGER changed BEFORE INSERT OR UPDATE OR DELETE ON folder EXECUTE FUNCTION new_version();
CREATE TRIGGER changed BEFORE INSERT OR UPDATE OR DELETE ON "user" EXECUTE FUNCTION new_version();
CREATE TRIGGER changed BEFORE UPDATE ON key EXECUTE FUNCTION new_version();

CREATE FUNCTION add_default_folder() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO folder (tenant_id, folder_id, name, name_key, spec)
    VALUES (NEW.id, 0, 'default', 'default', '{"description": ""}');
    RETURN NULL;
END $$;

CREATE TRIGGER created AFTER INSERT ON tenant FOR EACH ROW EXECUTE FUNCTION add_default_folder();

INSERT INTO tenant (name) VALUES ('default');
