"""The firewall's checks on content. They are pure, and know nothing of the broker."""
