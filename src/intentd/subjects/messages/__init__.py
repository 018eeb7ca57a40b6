"""Notes, threads and inboxes."""
