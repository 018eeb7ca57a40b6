"""What the other subjects add up to: who is here, and what is stuck."""
