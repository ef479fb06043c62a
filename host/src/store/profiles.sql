CREATE TABLE profiles (
    name    TEXT PRIMARY KEY,
    profile TEXT NOT NULL
) STRICT;
