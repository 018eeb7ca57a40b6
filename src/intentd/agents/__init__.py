"""One folder for each agent client, and `window` for what they share."""
