"""Claude Code: its callbacks, its inbox socket and its status file."""
