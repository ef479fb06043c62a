-- A row outlasts its delivery, so that its cause is not told again.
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

CREATE INDEX due_notices ON notices (due_at) WHERE due_at IS NOT NULL;

-- The last event of each session that has been looked at for causes.
CREATE TABLE noticed (
    session_id TEXT PRIMARY KEY,
    seq        INTEGER NOT NULL
) STRICT;
