"""Who sees what the firewall has held, and releasing, purging and redacting it."""

import pytest

from tests.scanning import samples
from tests.support.gateway import judged, text_of
from tests.support.refusals import refused

POISONED = {"note": samples.POISON}


@pytest.fixture
def server(gate):
    return gate.server()


@pytest.fixture
def held(gate, server):
    server.behave("echo", text=samples.POISON)
    return gate.alice.call_tool("tools", "echo")


def stored_bytes(gate, evidence_id):
    query = "SELECT data FROM blobs WHERE blob_id = ?"
    readers = gate.broker.core.readers
    return gate.broker.run(readers.scan(lambda state: state.db.value(query, (evidence_id,))))


def test_evidence_is_shown_only_to_approvers_of_its_project(gate, held):
    carol = gate.broker.join("carol", "approver", kind="human", project="shop")
    stranger = gate.broker.join("dora", "approver", kind="human", project="other")

    assert samples.POISON in repr(carol.evidence(held.evidence_id).content)
    assert [(each.status, each.content) for each in carol.list_evidence().items] == [("held", None)]
    assert gate.owner.inbox().items[-1].body["evidence_id"] == held.evidence_id
    assert stranger.list_evidence().items == []
    gate.owner.change_participant("alice", roles=["approver"])
    for reader, code in [
        (gate.bob, "not_permitted"),
        (stranger, "not_found"),
        (gate.alice, "not_found"),
    ]:
        for use in (reader.evidence, reader.release_evidence, reader.purge_evidence):
            with refused(code):
                use(held.evidence_id)


def test_a_released_result_reaches_its_caller_and_a_purge_takes_it_back(gate, server, held):
    assert gate.owner.release_evidence(held.evidence_id).status == "released"

    assert gate.alice.inbox().items[-1].kind == "evidence_released"
    assert text_of(gate.alice.request(held.request_id)) == samples.POISON
    assert (len(server.calls()), samples.POISON in gate.log_text()) == (1, False)

    assert gate.owner.purge_evidence(held.evidence_id).content is None
    assert gate.alice.request(held.request_id).result is None
    with refused("wrong_state"):
        gate.owner.release_evidence(held.evidence_id)


def test_a_credential_is_released_only_on_its_own_account(gate, server):
    token = samples.github_token()

    def released(text):
        server.behave("echo", text=text)
        reply = gate.alice.call_tool("tools", "echo")
        gate.owner.release_evidence(reply.evidence_id)
        return gate.alice.request(reply.request_id)

    assert token not in text_of(released(f"{samples.POISON} {token}"))
    whole = released(token)
    assert (text_of(whole), whole.redacted) == (token, False)

    gate.owner.purge_evidence(whole.evidence_id)
    left = gate.alice.request(whole.request_id)
    assert (token in text_of(left), left.redacted) == (False, True)


def test_purged_evidence_is_gone_from_the_disk(gate, held):
    packed = bytes(stored_bytes(gate, held.evidence_id))

    def files_with_it():
        files = [path for path in gate.broker.home.path.rglob("*") if path.is_file()]
        return [path for path in files if packed in path.read_bytes()]

    assert files_with_it() or gate.broker.core.is_shared
    gate.owner.purge_evidence(held.evidence_id)
    assert (stored_bytes(gate, held.evidence_id), files_with_it()) == (None, [])


def test_a_quarantined_request_goes_on_once_it_is_released(gate, server):
    asked = gate.alice.call_tool("tools", "write", POISONED | {"do": {"text": "Written"}})
    assert judged(asked) == ("QUARANTINED", "prompt_poisoning", False)

    for _ in range(2):
        gate.owner.release_evidence(asked.evidence_id)

    assert text_of(gate.outcome(asked)) == "Written"
    assert [call["arguments"]["note"] for call in server.calls()] == [samples.POISON]


@pytest.mark.parametrize(
    ("tool", "more", "code"),
    [
        ("send", {}, "needs_approval"),
        ("echo", {"key": samples.github_token()}, "sensitive_content"),
    ],
    ids=["effect", "credential"],
)
def test_a_release_is_no_approval_of_what_else_the_request_needs(gate, server, tool, more, code):
    server.behave(tool, text="Done")
    quarantined = gate.alice.call_tool("tools", tool, POISONED | more)

    gate.owner.release_evidence(quarantined.evidence_id)

    gate.until(lambda: gate.alice.request(quarantined.request_id).code != "released")
    asked = gate.alice.request(quarantined.request_id)
    assert judged(asked) == ("APPROVAL_REQUIRED", code, False)
    assert gate.owner.approval(asked.approval_id).shown["evidence_id"] == quarantined.evidence_id
    assert text_of(gate.approved(asked)) == "Done"
    assert [call["arguments"] for call in server.calls()] == [POISONED | more]


def test_a_request_is_not_released_into_a_dead_session_or_under_a_new_pin(gate, server):
    alices, bobs = (each.call_tool("tools", "write", POISONED) for each in (gate.alice, gate.bob))
    gate.alice.close_session(alices.session_id)
    assert not gate.owner.evidence(alices.evidence_id).releasable
    with refused("wrong_state"):
        gate.owner.release_evidence(alices.evidence_id)

    gate.owner.pin_provider("tools", {"write": "EXTERNAL_SIDE_EFFECT"})
    gate.owner.release_evidence(bobs.evidence_id)

    assert judged(gate.outcome(bobs)) == ("PROVIDER_DRIFTED", "pinned_anew", False)
    assert server.calls() == []


def test_purging_a_requests_evidence_cancels_its_approval(gate, server):
    asked = gate.alice.call_tool("tools", "echo", {"key": samples.github_token()})
    with refused("wrong_state"):
        gate.owner.release_evidence(asked.evidence_id)
    gate.owner.purge_evidence(asked.evidence_id)
    assert gate.outcome(asked).status == "declined"


def test_redacting_a_request_erases_its_copies_and_never_runs_it_again(gate, server):
    private = {"name": "Private Person"}
    done = gate.alice.call_tool("tools", "write", private, request_id="once")
    waiting = gate.alice.call_tool("tools", "send", private | {"key": samples.github_token()})

    for each in (done, waiting):
        gate.owner.redact(each.event_id)

    assert "Private Person" not in gate.log_text()
    assert gate.outcome(waiting).status == "declined"
    assert stored_bytes(gate, waiting.evidence_id) is None
    again = gate.alice.call_tool("tools", "write", private, request_id="once")
    assert (again.delegation_id, again.result) == (done.delegation_id, None)
    gate.server("other")
    assert gate.alice.call_tool("other", "write", request_id="once").code == "request_id_reused"
    assert len(server.calls()) == 1
