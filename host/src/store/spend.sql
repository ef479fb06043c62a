-- What removed sessions have spent.
CREATE TABLE past_spend (
    session_id TEXT PRIMARY KEY,
    machine    TEXT NOT NULL,
    summary    TEXT NOT NULL
) STRICT;
