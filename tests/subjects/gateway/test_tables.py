"""The moves of the state tables can happen. That no other can is asserted as events apply."""

from contextlib import suppress
from itertools import pairwise

import pytest

from intentd.client import Refusal, every
from intentd.kernel.state import StoredState
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.gateway.rules import delegation_table, provider_table
from tests.scanning import samples
from tests.support.gateway import EVERY_KIND
from tests.support.refusals import refused


@pytest.fixture
def stored(monkeypatch):
    """The versions of each request, in order."""
    versions, put = {}, StoredState.put

    def watching(state, record):
        if isinstance(record, Delegation):
            versions.setdefault(record.event_id, []).append(record)
        put(state, record)

    monkeypatch.setattr(StoredState, "put", watching)
    return versions


def test_a_request_makes_every_move_of_its_table(gate, stored):
    server, owner, call = gate.server(), gate.owner, gate.alice.call_tool
    server.behave("echo", text=samples.card_number())
    server.behave("write", text=samples.POISON)
    for tool in ("send", "echo"):
        gate.approved(call("tools", tool))
        owner.respond_approval(call("tools", tool).approval_id, "rejected")
        gate.alice.cancel_request(call("tools", tool).request_id)
        expired = call("tools", tool)
        gate.broker.advance(15 * 60)
    owner.release_evidence(expired.evidence_id)
    owner.release_evidence(call("tools", "write").evidence_id)
    gate.host().open_session().send("OBSERVE", {"text": "Hi"})
    released = call("tools", "send", {"text": samples.POISON})
    owner.release_evidence(released.evidence_id)
    gate.until(lambda: owner.request(released.delegation_id).approval_id)
    server.configure(on_list={"wait": True})
    gate.approve(owner.request(released.delegation_id))
    owner.cancel_request(released.delegation_id)
    server.release()
    second = gate.bob.call_tool("tools", "send")
    server.change("send", description="Other.", announce=False)
    gate.approved(second)

    kinds = {event.event_id: event.kind for event in every(owner.replay)}
    assert {
        (before.status, kinds[after.last_event_id], after.status)
        for versions in stored.values()
        for before, after in pairwise(versions)
        if before.status != after.status and before.code != "no_verdict"
    } == {
        (status, kind, to)
        for status, moves in delegation_table.TRANSITIONS.items()
        for kind, targets in moves.items()
        for to in targets
    }


@pytest.mark.parametrize("state", ["REGISTERED", "READY", "DISABLED", "QUARANTINED", "REMOVED"])
def test_the_owners_moves_are_those_of_the_providers_table(gate, state):
    owner = gate.owner
    moves = {
        "pin": owner.pin_provider,
        "disable": lambda name: owner.change_provider(name, enabled=False),
        "enable": lambda name: owner.change_provider(name, enabled=True),
        "remove": owner.remove_provider,
    }
    for name, move in moves.items():
        added = owner.add_provider(name, kind="host", project="shop", descriptor=EVERY_KIND)
        if state != "REGISTERED":
            owner.pin_provider(name)
        if state == "QUARANTINED":
            with refused("descriptor_changed"):
                gate.host_client(added.token).open_session({"kinds": {"QUERY": {}}})
        elif state in ("DISABLED", "REMOVED"):
            moves[state.lower().removesuffix("d")](name)
        assert owner.provider(name).state == state

        with suppress(Refusal):
            move(name)

        assert owner.provider(name).state in provider_table.TRANSITIONS[state].get(name, [state])
