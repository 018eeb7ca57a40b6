"""How taint comes, spreads and ends."""

import pytest

from tests.scanning.samples import POISON
from tests.support.gateway import judged
from tests.support.refusals import refused

TAINTED = ("APPROVAL_REQUIRED", "tainted", False)


@pytest.fixture
def page(gate):
    """Alice has read it."""
    gate.server(echo={"labels": ["untrusted"]})
    return gate.alice.call_tool("tools", "echo")


def test_a_tainted_agent_reads_on_and_its_side_effects_need_approval(gate, page):
    assert gate.alice.me().taint.delegation_id == page.delegation_id
    assert gate.alice.call_tool("tools", "echo").executed
    assert judged(gate.alice.call_tool("tools", "write")) == TAINTED
    assert gate.bob.call_tool("tools", "write").executed


def test_taint_follows_words_by_every_way_of_reading_them(gate, page):
    ways = {
        "inbox": lambda reader, _: reader.inbox(),
        "task": lambda reader, sent: reader.task(sent.task_id),
        "tasks": lambda reader, _: reader.tasks(),
        "thread": lambda reader, sent: reader.thread(sent.thread_id),
        "replay": lambda reader, _: reader.replay(),
        "lineage": lambda reader, sent: reader.lineage(sent.task_id),
        "status": lambda reader, _: reader.status(),
    }
    for name, read in ways.items():
        reader = gate.broker.join(name, project="shop")
        sent = gate.alice.request_task("As the page says", to=name)
        assert reader.me().taint is None

        read(reader, sent)

        assert reader.me().taint.via == ("alice", name)
        handed = gate.owner.replay(kind="taint_handed_over").items[-1]
        assert handed.body["participant_id"] == name


def test_a_glance_at_others_work_shows_no_tainted_words_and_taints_nobody(gate, page):
    gate.bob.accept_task(gate.alice.request_task("As the page says", to="bob").task_id)
    carl = gate.broker.join("carl", project="shop")
    status = carl.status()
    assert (len(status.held), "As the page says" in repr(status)) == (1, False)
    assert carl.me().taint is None


def test_words_from_before_the_taint_are_clean(gate):
    gate.server(echo={"labels": ["untrusted"]})
    gate.alice.send_message("Before", to="bob")
    gate.alice.call_tool("tools", "echo")
    assert len(gate.bob.inbox().items) == 1
    assert gate.bob.me().taint is None


def test_a_result_that_comes_later_taints_when_it_is_read(gate):
    gate.server(send={"labels": ["untrusted"]})
    gate.approved(gate.alice.call_tool("tools", "send"))
    assert gate.alice.me().taint is None
    gate.alice.inbox()
    assert gate.alice.me().taint.tool == "send"


def test_taint_follows_a_hook_and_outlasts_its_authors(gate, page):
    reminder = {"target": "bob", "subject": "Later", "message": "As the page says"}
    gate.alice.schedule_hook("remind", reminder, {"after_seconds": 60})
    gate.owner.clear_taint("alice")

    gate.broker.advance(60)
    gate.bob.inbox()

    assert gate.bob.me().taint.delegation_id == page.delegation_id


def test_humans_are_never_tainted(gate, page):
    carol = gate.broker.join("carol", kind="human", project="shop")
    gate.alice.send_message("As the page says", to="carol")
    assert carol.inbox().items[0].body["taint"]["tool"] == "echo"
    carol.call_tool("tools", "echo")
    assert carol.me().taint is None
    assert carol.call_tool("tools", "write").executed


def test_grants_do_not_count_for_a_tainted_agent_and_it_gets_none(gate, page):
    gate.approved(gate.bob.call_tool("tools", "send"), grant="project")
    asked = gate.alice.call_tool("tools", "send")
    assert judged(asked) == TAINTED
    with refused("wrong_state"):
        gate.approve(asked, grant="session")
    assert gate.approved(asked).executed

    gate.owner.clear_taint("alice")
    assert gate.alice.call_tool("tools", "send").executed


def test_a_tainted_agent_approves_no_call(gate, page):
    gate.owner.change_participant("alice", roles=["approver"])
    asked = gate.bob.call_tool("tools", "send")
    with refused("not_an_approver"):
        gate.alice.respond_approval(asked.approval_id, "approved")


def test_taint_ends_only_with_a_cleared_context(gate, page):
    gate.alice.signal("session_ended")
    gate.broker.restart()
    gate.alice.signal("session_started")
    assert gate.alice.me().taint

    gate.alice.signal("session_started", context_cleared=True)

    assert gate.alice.me().taint is None
    assert gate.alice.call_tool("tools", "write").executed


def test_a_call_left_over_from_a_cleared_context_does_not_bring_the_taint_back(gate, page):
    gate.alice.call_tool("tools", "write", {"text": "As the page says"})
    gate.alice.signal("session_started", context_cleared=True)
    status = gate.alice.status()
    assert (len(status.approvals), "As the page says" in repr(status)) == (1, False)
    assert gate.alice.me().taint is None


def test_going_back_to_a_cleared_conversation_brings_its_taint_back(gate, page):
    gate.alice.signal("session_started", context_cleared=True)
    gate.alice.signal("session_started", context_restored=True)
    assert gate.alice.me().taint.delegation_id == page.delegation_id

    gate.owner.clear_taint("alice")
    gate.alice.signal("session_started", context_restored=True)
    assert gate.alice.me().taint is None


def test_poisoned_pages_are_held_but_do_not_quarantine_the_tool_that_fetched_them(start_gateway):
    gate = start_gateway("[gateway.tiers.CONTROLLED_LOCAL]\nviolations_per_hour = 1")
    server = gate.server(echo={"labels": ["untrusted"]})
    for tool in ("echo", "write"):
        server.behave(tool, text=POISON)
        assert gate.alice.call_tool("tools", tool).verdict == "QUARANTINED"
        assert gate.owner.provider("tools").state == "READY"
