"""Having systemd or launchd keep the broker running."""
