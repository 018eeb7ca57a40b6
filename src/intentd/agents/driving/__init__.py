"""Driving an agent client as a worker. Each client's own part is its folder's `worker.py`."""
