"""The road that every intent takes. It names no subject."""
