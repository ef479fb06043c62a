CREATE TABLE grants (
    id      TEXT PRIMARY KEY,
    -- Requested or active.
    is_open INTEGER NOT NULL,
    body    TEXT NOT NULL
) STRICT;

CREATE INDEX open_grants ON grants (is_open);

-- The commands that hold a credential now.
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

CREATE TRIGGER audit_is_not_updated BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

CREATE TRIGGER audit_is_not_deleted BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

-- REPLACE deletes a row without firing the trigger above.
CREATE TRIGGER audit_is_not_replaced BEFORE INSERT ON audit WHEN NEW.seq <= (SELECT max(seq) FROM audit)
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
