"""What a person has decided once: for clients' prompts, gated calls and starting workers."""
