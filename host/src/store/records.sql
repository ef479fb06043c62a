-- What the host has started, and with which rights.
CREATE TABLE session_records (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- The jobs and runs of workflows that a session has started. They have its rights.
CREATE TABLE started_by (
    id         TEXT PRIMARY KEY,
    session_id TEXT NOT NULL
) STRICT;

-- What the host has asked the user, with the answer, until that has been acted on.
CREATE TABLE own_asks (
    ask_id TEXT PRIMARY KEY,
    body   TEXT NOT NULL
) STRICT;

INSERT INTO preferences SELECT 'needs_records', 'true' WHERE EXISTS (SELECT * FROM sessions);

-- These are in mirror.db by now.
DROP TABLE sessions;
DROP TABLE events;
DROP TABLE resolved_asks;
