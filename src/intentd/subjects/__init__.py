"""One folder for each thing that the broker decides about."""
