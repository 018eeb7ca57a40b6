"""The subjects, in order. Each may import those before it, and their rules apply in this order."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from intentd.kernel.rules import Rulebook
from intentd.kernel.state import fold_into
from intentd.protocol import phone_facts  # noqa: F401 (no subject has rules for these events)

SUBJECTS = (
    "participants",
    "messages",
    "approvals",
    "tasks",
    "reservations",
    "standing_rules",
    "permissions",
    "questions",
    "gateway",
    "waking",
    "hooks",
    "usage",
    "workers",
    "changes",
    "history",
    "overview",
    "digest",
)


def declared(module: str, name: str) -> list[Any]:
    """`name` from that module of each subject that has the module."""
    paths = (f"intentd.subjects.{subject}.{module}" for subject in SUBJECTS)
    return [getattr(import_module(path), name) for path in paths if find_spec(path)]


RULEBOOK = Rulebook(*declared("rules", "rules"))

# What the store's tools need in order to make the views.
fold = partial(fold_into, RULEBOOK)
