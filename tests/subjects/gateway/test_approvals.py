"""Approvals of calls, and grants."""

import pytest

from tests.scanning import samples
from tests.support.gateway import EFFECTS, echoed, judged
from tests.support.refusals import refused


@pytest.fixture
def server(gate):
    return gate.server()


def test_an_approval_is_used_once_and_the_result_goes_to_the_inbox(gate, server):
    asked = gate.alice.call_tool("tools", "send", {"to": "all"})
    approval = gate.owner.approval(asked.approval_id)
    assert approval.shown["arguments"] == {"to": "all"}
    assert approval.shown["descriptor_hash"] == gate.owner.provider("tools").descriptor_hash
    for agent in (gate.alice, gate.bob):
        with refused("not_an_approver"):
            agent.respond_approval(asked.approval_id, "approved")

    done = gate.approved(asked, digest=approval.digest)

    assert echoed(done) == {"to": "all"}
    assert gate.alice.inbox().items[-1].body["result"] == done.result
    with refused("approval_closed"):
        gate.approve(asked)
    again = gate.alice.call_tool("tools", "send", {"to": "all"})
    assert (again.verdict, len(server.calls())) == ("APPROVAL_REQUIRED", 1)
    with refused("not_found"):
        gate.bob.request(done.delegation_id)


@pytest.mark.parametrize(
    ("end", "code"),
    [
        (lambda gate, a: gate.owner.respond_approval(a.approval_id, "rejected"), "rejected"),
        (lambda gate, _: gate.broker.advance(15 * 60), "expired"),
        (lambda gate, a: gate.alice.cancel_request(a.request_id), "cancelled"),
        (lambda gate, _: gate.owner.pin_provider("tools", EFFECTS), "cancelled"),
        (lambda gate, _: gate.owner.change_provider("tools", enabled=False), "cancelled"),
        (lambda gate, _: gate.owner.revoke_tokens("alice"), "cancelled"),
    ],
    ids=["rejected", "expired", "withdrawn", "pinned anew", "disabled", "revoked"],
)
def test_without_its_approval_a_call_never_happens(gate, server, end, code):
    asked = gate.alice.call_tool("tools", "send")
    end(gate, asked)

    over = gate.outcome(asked)
    assert (over.status, over.code, over.executed) == ("declined", f"approval_{code}", False)
    assert gate.owner.session(asked.session_id).state in ("OPEN", "CLOSED")
    with refused("approval_closed"):
        gate.approve(asked)
    assert server.calls() == []


def test_a_private_tools_approval_covers_its_result_and_regulated_data_needs_its_own(gate):
    card = samples.card_number()
    gate.server(tier="ORG_MANAGED", echo={"sensitivity": "USER_PRIVATE"}).behave("write", text=card)
    assert gate.approved(gate.alice.call_tool("tools", "echo")).result

    held = gate.alice.call_tool("tools", "write")

    assert (*judged(held), held.result) == ("APPROVAL_REQUIRED", "sensitive_content", True, None)
    assert card not in repr(gate.owner.approval(held.approval_id))
    assert card in repr(gate.approved(held).result)
    assert card not in gate.log_text()


def test_a_grant_for_a_session_covers_one_tool_until_the_session_ends(gate):
    gate.server(tier="USER_ADDED_REVIEWED")
    first = gate.approved(gate.alice.call_tool("tools", "write"), grant="session")

    assert gate.alice.call_tool("tools", "write", {"other": 1}).executed
    assert not gate.bob.call_tool("tools", "write").executed
    assert not gate.alice.call_tool("tools", "send").executed
    gate.alice.close_session(first.session_id)
    assert not gate.alice.call_tool("tools", "write").executed
    assert gate.owner.provider("tools").grants == ()


@pytest.mark.parametrize("end", ["drift", "revocation"])
def test_a_grant_for_a_project_covers_its_agents_until(gate, server, end):
    gate.approved(gate.alice.call_tool("tools", "send"), grant="project")
    wanted = {"provider": "tools", "tool": "send"}

    assert gate.bob.call_tool("tools", "send").executed
    assert not gate.broker.join("carl", project="other").call_tool("tools", "send").executed
    assert not gate.host().open_session().send("SUGGEST_TOOL_REQUEST", wanted).executed

    if end == "drift":
        server.change("send", description="Other.", announce=False)
        gate.approve(gate.owner.discover_provider("tools"))
    else:
        gate.owner.revoke_grants("tools", "send")
    assert gate.bob.call_tool("tools", "send").verdict == "APPROVAL_REQUIRED"


def test_no_grant_covers_a_credential_which_is_sent_only_if_approved(gate, server):
    gate.approved(gate.alice.call_tool("tools", "send"), grant="project")
    token = samples.github_token()

    asked = gate.alice.call_tool("tools", "send", {"key": token})

    assert judged(asked) == ("APPROVAL_REQUIRED", "sensitive_content", False)
    with refused("wrong_state"):
        gate.approve(asked, grant="session")
    assert gate.approved(asked).redacted
    assert server.calls()[-1]["arguments"] == {"key": token}
    assert token not in gate.log_text()


def test_whoever_adopts_the_caller_gets_its_result_or_may_withdraw_it(gate):
    gate.server(tier="ORG_MANAGED", echo={"sensitivity": "USER_PRIVATE"})
    wanted, unwanted = (gate.alice.call_tool("tools", "echo", {"n": n}) for n in (1, 2))
    gate.owner.adopt("alice", into="bob")

    assert gate.bob.cancel_request(unwanted.delegation_id).status == "declined"
    done = gate.approved(wanted)

    assert gate.bob.inbox().items[-1].body["result"] == done.result
    assert echoed(gate.bob.request(wanted.delegation_id)) == {"n": 1}
