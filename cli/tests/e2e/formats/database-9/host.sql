BEGIN TRANSACTION;
CREATE TABLE agents (
    name     TEXT PRIMARY KEY,
    manifest TEXT NOT NULL
) STRICT;
CREATE TABLE audit (
    seq           INTEGER PRIMARY KEY,
    at            INTEGER NOT NULL,
    kind          TEXT NOT NULL,
    target        TEXT NOT NULL,
    session_id    TEXT NOT NULL,
    grant_id      TEXT NOT NULL,
    detail        TEXT NOT NULL,
    previous_hash TEXT NOT NULL,
    hash          TEXT NOT NULL
) STRICT;
INSERT INTO "audit" VALUES(1,1798802144196,'public_url_set','','','','http://127.0.0.1:27420','','506881728b6828673aa82f3c1710f0b157c05b503539a1252b4610fe0af98305');
INSERT INTO "audit" VALUES(2,1798802144216,'pairing_offered','','','','phone, which may watch','506881728b6828673aa82f3c1710f0b157c05b503539a1252b4610fe0af98305','792d0f0a78f531e10f836bf328435b4d4c67e063bf4e8eb88fc0743c7914377b');
INSERT INTO "audit" VALUES(3,1798802144283,'device_paired','','','','phone, which may watch','792d0f0a78f531e10f836bf328435b4d4c67e063bf4e8eb88fc0743c7914377b','79e23d940bbfc3a21a13c6fd37e05cff86582ea562c093758921d32861140c63');
CREATE TABLE devices (
    id              TEXT PRIMARY KEY,
    credential_hash TEXT NOT NULL UNIQUE,
    body            TEXT NOT NULL
) STRICT;
INSERT INTO "devices" VALUES('01MB8FCZ0V5KPWRYA86TXMETD4','7d1013e118b20974dd1bb43c3c9c4e1cd0a3665ae0df86cd3369763651658447','{"id":"01MB8FCZ0V5KPWRYA86TXMETD4","name":"phone","may":"watch","paired_at":1798802144283,"seen_at":1798802144283}');
CREATE TABLE grants (
    id      TEXT PRIMARY KEY,
    -- Requested or active.
    is_open INTEGER NOT NULL,
    body    TEXT NOT NULL
) STRICT;
CREATE TABLE loans (
    id       TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL
) STRICT;
CREATE TABLE machines (
    name    TEXT PRIMARY KEY,
    route   TEXT NOT NULL,
    -- As it last greeted the host.
    sidecar TEXT
) STRICT;
CREATE TABLE noticed (
    session_id TEXT PRIMARY KEY,
    seq        INTEGER NOT NULL
) STRICT;
CREATE TABLE notices (
    id      TEXT NOT NULL,
    channel TEXT NOT NULL,
    at      INTEGER NOT NULL,
    body    TEXT NOT NULL,
    tries   INTEGER NOT NULL DEFAULT 0,
    -- Null once it is delivered or given up.
    due_at  INTEGER,
    PRIMARY KEY (id, channel)
) STRICT;
CREATE TABLE own_asks (
    ask_id TEXT PRIMARY KEY,
    body   TEXT NOT NULL
) STRICT;
CREATE TABLE past_spend (
    session_id TEXT PRIMARY KEY,
    machine    TEXT NOT NULL,
    summary    TEXT NOT NULL
) STRICT;
CREATE TABLE preferences (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "preferences" VALUES('public_web','{"url":"http://127.0.0.1:27420","port":27420}');
INSERT INTO "preferences" VALUES('channels','[{"name":"ntfy","kind":"ntfy","host":"127.0.0.1","kept_in":"file","occasions":["limit"],"no_buttons":true,"added_at":1798802144332}]');
CREATE TABLE profiles (
    name    TEXT PRIMARY KEY,
    profile TEXT NOT NULL
) STRICT;
CREATE TABLE schedules (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
INSERT INTO "schedules" VALUES('01MB8FCZ1H84J5GJ3V5J1KE14N','{"id":"01MB8FCZ1H84J5GJ3V5J1KE14N","view":{"name":"yearly","file":"yearly.toml","cron":"0 0 29 2 *","time_zone":"Europe/Berlin","next_at":1835391600000,"last_run":null,"last_error":null},"workflow":{"file":"yearly.toml","text":"version = 1\n[[step]]\nname = ''a''\nrun = [''true'']\nsandbox = true\n","inputs":{},"origin":{"machine":"local","dir":"/var/tmp/drover-sample/project"},"scenario":null,"stays_at_origin":false,"env":{},"caller_env":null},"caller_env":{"kept":{"D":"/var/tmp/drover-sample","DROVER_HOME":"/var/tmp/drover-sample/state","HOME":"/var/tmp/drover-sample/home","PATH":"/var/tmp/drover-sample:/usr/bin:/bin","PWD":"/var/tmp/drover-sample/project","SHLVL":"1","_":"/var/tmp/drover-sample/drover"},"withheld":[]},"caller":"local","last_run_id":null}');
CREATE TABLE session_records (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
CREATE TABLE started_by (
    id         TEXT PRIMARY KEY,
    session_id TEXT NOT NULL
) STRICT;
CREATE TABLE workflow_runs (
    id  TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    env TEXT NOT NULL
) STRICT;
CREATE INDEX open_grants ON grants (is_open);
CREATE TRIGGER audit_is_not_updated BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_not_deleted BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_not_replaced BEFORE INSERT ON audit WHEN NEW.seq <= (SELECT max(seq) FROM audit)
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE INDEX due_notices ON notices (due_at) WHERE due_at IS NOT NULL;
COMMIT;
PRAGMA user_version = 9;
