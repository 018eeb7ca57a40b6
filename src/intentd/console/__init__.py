"""The console: pages on which a person sees every agent, and decides."""
