"""The delegation gateway: what comes from outside is held and judged before the broker acts."""
