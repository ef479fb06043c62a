-- The text of an event that people may look for. A search first adds what is missing.
CREATE TABLE passages (
    id         INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    turn       INTEGER,
    at         INTEGER NOT NULL,
    text       TEXT NOT NULL
) STRICT;

CREATE INDEX passages_in_order ON passages (session_id, seq);

-- Trigrams find any part of a word, a path or a sentence without spaces.
CREATE VIRTUAL TABLE passage_index USING fts5(text, content = passages, content_rowid = id, tokenize = trigram);

CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO passage_index (rowid, text) VALUES (new.id, new.text);
END;

CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    INSERT INTO passage_index (passage_index, rowid, text) VALUES ('delete', old.id, old.text);
END;

-- The last event of each session that has been looked at for passages.
CREATE TABLE indexed (
    session_id TEXT PRIMARY KEY,
    seq        INTEGER NOT NULL
) STRICT;
