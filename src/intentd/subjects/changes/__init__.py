"""Results that carry code: checked, reviewed, decided and landed, by a project's settings."""
