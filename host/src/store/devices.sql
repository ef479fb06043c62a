-- The paired phones and browsers. A credential is kept only as its hash.
CREATE TABLE devices (
    id              TEXT PRIMARY KEY,
    credential_hash TEXT NOT NULL UNIQUE,
    body            TEXT NOT NULL
) STRICT;

CREATE TABLE schedules (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
