"""The rules of the gateway: providers, sessions, verdicts, evidence and taint."""
