"""The agent clients: a folder for each, and `window` and `config` for what they share."""
