"""One screen of what has happened since a person last looked. No model writes it."""
