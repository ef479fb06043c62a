CREATE TABLE sessions (
    id      TEXT PRIMARY KEY,
    machine TEXT NOT NULL,
    summary TEXT NOT NULL
) STRICT;

-- A row is a run of journal lines, byte for byte.
CREATE TABLE events (
    session_id TEXT NOT NULL,
    first_seq  INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    last_at    INTEGER,
    lines      BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX events_in_order ON events (session_id, last_seq);

CREATE TABLE resolved_asks (
    session_id TEXT NOT NULL,
    ask_id     TEXT NOT NULL,
    command_id TEXT,
    PRIMARY KEY (ask_id, session_id)
) STRICT;
