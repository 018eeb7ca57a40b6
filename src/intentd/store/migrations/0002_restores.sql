-- Outside the log: where a restore cut each inbox, and how far its reader has read it since.
CREATE TABLE restored_inboxes (
    participant  TEXT PRIMARY KEY,
    restored_at  INTEGER NOT NULL,
    read_through INTEGER NOT NULL
);
