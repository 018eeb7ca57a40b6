"""Reading, searching, redacting and pruning the log."""
