"""Finding a request by any of its ids, and the terms of its approval."""

from typing import Any

from intentd.kernel.all_records import Participant
from intentd.kernel.world import State
from intentd.protocol.gateway import TOOL_CALL
from intentd.subjects.gateway.records import Delegation, Evidence


def by_request_id(state: State, caller: str, request_id: str) -> Delegation | None:
    """The first under that key; any later one was refused for reusing it."""
    return next(iter(state.find(Delegation, request_id=request_id, caller=caller)), None)


def by_brokers_id(state: State, identifier: str) -> Delegation | None:
    prefix, _, number = identifier.partition("-")
    if prefix == "ev" and (evidence := state.get(Evidence, identifier)):
        return state.require(Delegation, evidence.delegation_id)
    asked = state.get(Delegation, f"d-{number}") if prefix in ("d", "act") else None
    return asked if asked and (prefix == "d" or asked.action_id) else None


def by_any_key(state: State, reader: Participant, request_id: str) -> Delegation | None:
    """The reader's own key; for the owner, failing that, the key that anyone used last."""
    own = by_request_id(state, reader.name, request_id)
    if own or not reader.is_owner:
        return own
    used = state.find(Delegation, request_id=request_id)
    return by_request_id(state, used[-1].caller, request_id) if used else None


def terms(asked: Delegation, verdict: dict[str, Any]) -> dict[str, Any]:
    """What an approver decides on. `verdict` is the body of the event that opened the approval."""
    shown = {
        "provider_id": asked.doer,
        "kind": asked.kind,
        "tool": asked.tool,
        "effect": asked.pin and asked.pin.effect,
        "sensitivity": asked.pin and asked.pin.sensitivity,
        "descriptor_hash": asked.descriptor_hash,
        "session_id": asked.session_id,
        "hook_id": asked.hook_id,
        "folder": asked.folder,
        "checkout": asked.checkout,
        "action": asked.action_id and asked.action,
        "evidence_id": asked.held_request,
        "taint": asked.taint if asked.kind == TOOL_CALL else None,
    }
    copied = ("arguments", "payload", "verdict", "reasons", "grantable", "evidence_id")
    return {name: value for name, value in shown.items() if value} | {
        name: verdict[name] for name in copied if name in verdict
    }


def title(asked: Delegation, subject: str) -> str:
    return f"the held result of {asked.title}" if subject == "evidence" else asked.title
