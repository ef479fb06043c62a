PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = 6;
BEGIN TRANSACTION;
CREATE TABLE machines (
    name    TEXT PRIMARY KEY,
    route   TEXT NOT NULL,
    -- As it last greeted the host.
    sidecar TEXT
) STRICT;
CREATE TABLE agents (
    name     TEXT PRIMARY KEY,
    manifest TEXT NOT NULL
) STRICT;
CREATE TABLE sessions (
    id      TEXT PRIMARY KEY,
    machine TEXT NOT NULL,
    summary TEXT NOT NULL
) STRICT;
CREATE TABLE events (
    session_id TEXT NOT NULL,
    first_seq  INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    last_at    INTEGER,
    lines      BLOB NOT NULL
) STRICT;
CREATE TABLE resolved_asks (
    session_id TEXT NOT NULL,
    ask_id     TEXT NOT NULL,
    command_id TEXT,
    PRIMARY KEY (ask_id, session_id)
) STRICT;
CREATE TABLE profiles (
    name    TEXT PRIMARY KEY,
    profile TEXT NOT NULL
) STRICT;
INSERT INTO profiles VALUES('deep','{"name":"deep","agent":"fake","mode":"edit","model":"merino","effort":null,"account":null,"args":[],"memory_mib":null}');
INSERT INTO profiles VALUES('default','{"name":"default","agent":"deep","mode":null,"model":null,"effort":null,"account":null,"args":[],"memory_mib":null}');
CREATE TABLE preferences (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO preferences VALUES('targets','[{"name":"hub","tool":"gh","prod":false,"narrow":false,"project_id":null,"project":null,"api_url":null,"role_arn":null,"hosts":[],"kept_in":"file"}]');
INSERT INTO preferences VALUES('rules','[{"verdict":"allow","target":"hub","scopes":["read"]},{"verdict":"deny","scopes":["delete"],"agent":"fake"}]');
INSERT INTO preferences VALUES('delegation','{"depth":1,"count":4,"usd":5.0,"tokens":50000000,"routes":[]}');
INSERT INTO preferences VALUES('channels','[{"name":"bell","kind":"command","command":["true"],"occasions":["finished","failed"],"added_at":1798227623319}]');
CREATE TABLE workflow_runs (
    id  TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    env TEXT NOT NULL
) STRICT;
INSERT INTO workflow_runs VALUES('01MAQBFZQ277C3PS9AZHMP4MTM','{"plan":{"id":"01MAQBFZQ277C3PS9AZHMP4MTM","name":"ship-1","workflow":{"version":1,"name":"ship","concurrency":null,"timeout_seconds":null,"inputs":{},"step":[{"name":"count","agent":null,"run":["echo","forty ewes"],"approve":null,"land":null,"prompt":null,"mode":null,"model":null,"effort":null,"lane":false,"on":null,"dir":null,"in":null,"needs":[],"when":null,"for_each":null,"until":null,"tries":null,"retry_prompt":null,"timeout_seconds":null,"optional":false},{"name":"sign","agent":null,"run":null,"approve":"Ship {{steps.count.output}}?","land":null,"prompt":null,"mode":null,"model":null,"effort":null,"lane":false,"on":null,"dir":null,"in":null,"needs":[],"when":null,"for_each":null,"until":null,"tries":null,"retry_prompt":null,"timeout_seconds":null,"optional":false},{"name":"tell","agent":null,"run":["printf","%s","{{steps.count.output}}"],"approve":null,"land":null,"prompt":null,"mode":null,"model":null,"effort":null,"lane":false,"on":null,"dir":null,"in":null,"needs":["sign"],"when":null,"for_each":null,"until":null,"tries":null,"retry_prompt":null,"timeout_seconds":null,"optional":false}]},"inputs":{},"origin":{"machine":"local","dir":"/"},"stays_at_origin":false,"scenario":null,"env":{}},"tasks":[[{"item":null,"state":"succeeded","phase":"work","tries":1,"serial":1,"machine":"local","dir":"/","session_id":null,"product":{"output":"forty ewes","stderr":"","diff":"","exit_code":0},"error":null,"note":null,"started_at":1798227623656,"ended_at":1798227623711,"deadline":null}],[{"item":null,"state":"needs_you","phase":"work","tries":1,"serial":1,"machine":null,"dir":null,"session_id":null,"product":{"output":"","stderr":"","diff":"","exit_code":null},"error":null,"note":null,"started_at":1798227623711,"ended_at":null,"deadline":null}],[{"item":null,"state":"pending","phase":"place","tries":0,"serial":0,"machine":null,"dir":null,"session_id":null,"product":{"output":"","stderr":"","diff":"","exit_code":null},"error":null,"note":null,"started_at":null,"ended_at":null,"deadline":null}]],"leftovers":[],"halt":null,"started_at":1798227623652,"ended_at":null,"deadline":null}','{"kept":{"PATH":"/usr/bin:/bin"},"withheld":[]}');
CREATE TABLE grants (
    id      TEXT PRIMARY KEY,
    -- Requested or active.
    is_open INTEGER NOT NULL,
    body    TEXT NOT NULL
) STRICT;
INSERT INTO grants VALUES('01MAQBFZG590JQF9Y3DFMTAVZA',0,'{"id":"01MAQBFZG590JQF9Y3DFMTAVZA","state":"revoked","session_id":"01MAQBFZD509X7EMCX6EZD5SYH","session":"old","machine":"local","since_seq":7,"target":"hub","scopes":["read"],"duration_ms":3600000,"purpose":"gh pr list","requested_at":1798227623465,"expires_at":1798231223485,"used_at":1798227623501}');
CREATE TABLE loans (
    id       TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL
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
INSERT INTO audit VALUES(1,1798227623145,'target_added','hub','','','gh','','8f53d5e3b2f6d3f08a5d4bf1b696aeb3237e8be7864bd60908ea188e772d9df2');
INSERT INTO audit VALUES(2,1798227623187,'rule_added','','','','{"verdict":"allow","target":"hub","scopes":["read"]}','8f53d5e3b2f6d3f08a5d4bf1b696aeb3237e8be7864bd60908ea188e772d9df2','7904e644246e061834342c90785646c058db4481ab9db9c84fcd08792b5b67c5');
INSERT INTO audit VALUES(3,1798227623231,'rule_added','','','','{"verdict":"deny","scopes":["delete"],"agent":"fake"}','7904e644246e061834342c90785646c058db4481ab9db9c84fcd08792b5b67c5','2f678b7897b064fdbce3465fd3fe5ef77f68af5655cdb0060cde0963c684de03');
INSERT INTO audit VALUES(4,1798227623465,'requested','hub','01MAQBFZD509X7EMCX6EZD5SYH','01MAQBFZG590JQF9Y3DFMTAVZA','old on local wants read: gh pr list','2f678b7897b064fdbce3465fd3fe5ef77f68af5655cdb0060cde0963c684de03','9b78f71f7e7c0fab77f9915eb9aa6fa15dcc05536f369e31d13af68445893b0c');
INSERT INTO audit VALUES(5,1798227623485,'allowed','hub','01MAQBFZD509X7EMCX6EZD5SYH','01MAQBFZG590JQF9Y3DFMTAVZA','read for 3600 s, by a rule','9b78f71f7e7c0fab77f9915eb9aa6fa15dcc05536f369e31d13af68445893b0c','ee242f7b9c04e10b94c65e24b87283a6e00ddecf652495fb677dbc9440247ffd');
INSERT INTO audit VALUES(6,1798227623502,'used','hub','01MAQBFZD509X7EMCX6EZD5SYH','01MAQBFZG590JQF9Y3DFMTAVZA','gh pr list','ee242f7b9c04e10b94c65e24b87283a6e00ddecf652495fb677dbc9440247ffd','3ea56c7967e5e3e0f2f16628a12e92edd8c407d5f0be8c360b729c7f2a9052e4');
INSERT INTO audit VALUES(7,1798227623537,'finished','hub','01MAQBFZD509X7EMCX6EZD5SYH','01MAQBFZG590JQF9Y3DFMTAVZA','exit code 0','3ea56c7967e5e3e0f2f16628a12e92edd8c407d5f0be8c360b729c7f2a9052e4','c4269074a129bf92d991f3781c21d94ce36700e00ca92a9ee916f7b9bc6ad44b');
INSERT INTO audit VALUES(8,1798227623622,'revoked','hub','01MAQBFZD509X7EMCX6EZD5SYH','01MAQBFZG590JQF9Y3DFMTAVZA','its session ended','c4269074a129bf92d991f3781c21d94ce36700e00ca92a9ee916f7b9bc6ad44b','d70c2aa9ea31297c45945f8f1f192ba626e922a019deba58d10dff6a70024a6a');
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
INSERT INTO notices VALUES('01MAQBFZD509X7EMCX6EZD5SYH/11','bell',1798227623556,'',1,NULL);
CREATE TABLE noticed (
    session_id TEXT PRIMARY KEY,
    seq        INTEGER NOT NULL
) STRICT;
INSERT INTO noticed VALUES('01MAQBFZD509X7EMCX6EZD5SYH',12);
CREATE UNIQUE INDEX events_in_order ON events (session_id, last_seq);
CREATE INDEX open_grants ON grants (is_open);
CREATE TRIGGER audit_is_not_updated BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_not_deleted BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_not_replaced BEFORE INSERT ON audit WHEN NEW.seq <= (SELECT max(seq) FROM audit)
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE INDEX due_notices ON notices (due_at) WHERE due_at IS NOT NULL;
COMMIT;
