"""What the clients share at run time: windows, the agents in them, turns and waking.

Import nothing here: callbacks run on every tool call.
"""
