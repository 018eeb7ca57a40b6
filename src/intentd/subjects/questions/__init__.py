"""Questions that wait in the queue: with choices, with no task, or from a client's dialog."""
