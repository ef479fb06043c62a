CREATE TABLE workflow_runs (
    id  TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    env TEXT NOT NULL
) STRICT;
