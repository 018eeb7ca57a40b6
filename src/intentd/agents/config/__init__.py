"""Reading and editing a client's config files. Each client's `config.py` builds on this."""
