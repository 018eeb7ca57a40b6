"""Reading, searching and redacting the log."""
