-- Outside the log: where a restore cut each inbox, and how far its reader has read it since.
CREATE TABLE restored_inboxes (
    participant  TEXT PRIMARY KEY,
    restored_at  INTEGER NOT NULL,
    read_through INTEGER NOT NULL
);

-- Outside the log, and left out of exports: each person's ntfy topics, and what they were sent.
CREATE TABLE phones (
    person TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- Large content, compressed with Zstandard. The `content` of its event is then ''.
CREATE TABLE packed_contents (
    event_id INTEGER PRIMARY KEY,
    data     BLOB NOT NULL
);
