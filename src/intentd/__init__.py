"""A local broker for coding agents: a model proposes, the broker decides."""

# Import nothing here: every callback and CLI call pays for it.
__version__ = "0.2.0"

NEEDS_WSL = (
    "intentd does not run on native Windows: install it and your agents in WSL "
    "(https://learn.microsoft.com/windows/wsl/install)."
)
