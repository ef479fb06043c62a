PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = 7;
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
INSERT INTO "audit" VALUES(1,1798566412413,'approved','','01MB1EJZZVXRHEHK9GXC4CG5XN','','start fake on local, in the mode edit, and direct it
rest
You are asked because box has no route to local.','','3a0c541cd09ffece418fe17fe4a248385edef6d19e81f041834c8f4bcfeeacaf');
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
INSERT INTO "machines" VALUES('box','{"transport":"via","via":["enter-the-box"]}','{"version":"0.1.0","pid":26164,"machine":{"id":"115178f2677a","hostname":"meadow","os":"linux","arch":"x86_64","home":"/home/me/box"}}');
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
INSERT INTO "own_asks" VALUES('01MB1EK06AY9PCN1CN14A46KSC','{"request_id":"01MB1EK065BW297THWMA7NW7NX","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","is_journalled":true,"ask":{"ask_id":"01MB1EK06AY9PCN1CN14A46KSC","kind":"permission","tool_name":"Delegate","input":{"description":"start fake on local, in the mode edit, and direct it\nrest\nYou are asked because box has no route to local.","route":["box","local"]},"options":["allow","always","deny"],"always_covers":"every agent on box to start and direct others on local, until you revoke that route"},"asked_at":1798566412490,"decision":null}');
CREATE TABLE preferences (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
CREATE TABLE profiles (
    name    TEXT PRIMARY KEY,
    profile TEXT NOT NULL
) STRICT;
CREATE TABLE session_records (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
INSERT INTO "session_records" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN','{"machine":"box","moving_to":null,"parent":null,"agent":"fake","access":"edit","sandboxed":false,"lane":null,"scenario":"d59c8ad1da9b6a22d06d501cecb22bb39a3d651a4e5d893988d5cdf9ea7aba94","approved_from":null}');
INSERT INTO "session_records" VALUES('01MB1EK02ED93B6Z3ZN1Q4XS47','{"machine":"local","moving_to":null,"parent":"01MB1EJZZVXRHEHK9GXC4CG5XN","agent":"fake","access":"edit","sandboxed":false,"lane":null,"scenario":"d59c8ad1da9b6a22d06d501cecb22bb39a3d651a4e5d893988d5cdf9ea7aba94","approved_from":"box"}');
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
