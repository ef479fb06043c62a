-- A very long line is stored in several rows, numbered from 1. Until its last has come, it counts as missing.
ALTER TABLE events ADD COLUMN part INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN ends_line INTEGER NOT NULL DEFAULT 1;

-- Rows are written byte for byte, and packed later.
ALTER TABLE events ADD COLUMN is_packed INTEGER NOT NULL DEFAULT 0;

DROP INDEX events_in_order;
CREATE UNIQUE INDEX events_in_order ON events (session_id, last_seq, part);
CREATE INDEX events_to_pack ON events (session_id, last_seq, part) WHERE NOT is_packed;

-- All that a session has streamed is one long text, to which its packed rows refer. A row is a deflated piece of it.
CREATE TABLE streamed (
    session_id TEXT NOT NULL,
    start      INTEGER NOT NULL,
    bytes      BLOB NOT NULL
) STRICT;

CREATE UNIQUE INDEX streamed_in_order ON streamed (session_id, start);

-- Where in that text the packing of each session stands.
CREATE TABLE packing (
    session_id  TEXT PRIMARY KEY,
    text_end    INTEGER NOT NULL,
    block_start INTEGER NOT NULL,
    repeated_to INTEGER NOT NULL
) STRICT;
