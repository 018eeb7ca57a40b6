"""What the adapters of all three clients share.

Import nothing here: callbacks run on every tool call.
"""
