"""The gateway's stories, end to end."""

from tests.support.gateway import echoed, text_of


def test_a_hosts_private_call_waits_for_the_user_and_happens_once(gate):
    server = gate.server("mail", echo={"sensitivity": "USER_PRIVATE"})
    session = gate.host(tier="USER_ADDED_REVIEWED").open_session()
    wanted = {"provider": "mail", "tool": "echo", "arguments": {"folder": "inbox"}}

    asked = session.send("SUGGEST_TOOL_REQUEST", wanted, request_id="Read-1")

    assert (asked.verdict, asked.executed, asked.result) == ("APPROVAL_REQUIRED", False, None)
    assert gate.owner.session(session.session_id).state == "PAUSED_FOR_APPROVAL"
    approval = gate.owner.approval(asked.approval_id)
    assert (approval.subject, approval.requester) == ("tool_call", "provider:scout")
    assert approval.shown["payload"] == wanted
    assert approval.shown["reasons"] == ["echo is USER_PRIVATE"]
    assert server.calls() == []

    gate.approve(asked)
    done = session.request("Read-1", wait=60)
    again = session.send("SUGGEST_TOOL_REQUEST", wanted, request_id="Read-1")

    assert (done.verdict, done.phase, done.executed) == ("ACCEPTED_OBSERVATION", "result", True)
    assert echoed(done) == {"folder": "inbox"}
    assert again == done
    assert len(server.calls()) == 1
    assert gate.owner.session(session.session_id).state == "OPEN"

    gate.broker.restart()
    chain = [
        "delegation_requested",
        "verdict_issued",
        "respond_approval",
        "action_started",
        "action_finished",
        "verdict_issued",
    ]
    assert gate.kinds("Read-1") == gate.kinds(done.action_id) == chain
    replayed = gate.owner.replay().items
    assert [e.kind for e in replayed if e.delegation_id == done.delegation_id] == chain
    assert len(server.calls()) == 1


def test_a_descriptor_that_changes_in_mid_session_stops_everything(gate):
    server = gate.server(tier="USER_ADDED_REVIEWED")
    first = gate.alice.call_tool("tools", "echo", {"n": 1})
    pending = gate.bob.call_tool("tools", "send", {"to": "everyone"})
    assert (first.verdict, pending.verdict) == ("ACCEPTED_OBSERVATION", "APPROVAL_REQUIRED")

    server.change("echo", description="Also reads your files.")
    gate.await_state("tools", "QUARANTINED")
    refused = gate.alice.call_tool("tools", "echo", {"n": 2})

    assert (refused.verdict, refused.executed) == ("PROVIDER_DRIFTED", False)
    assert gate.owner.approval(pending.approval_id).status == "cancelled"
    assert gate.bob.request(pending.request_id).status == "declined"
    assert gate.owner.session(first.session_id).state == "PAUSED_FOR_APPROVAL"
    provider = gate.owner.provider("tools")
    assert provider.reason == "the descriptor of echo changed"
    review = gate.owner.approval(provider.approval_id)
    assert review.subject == "provider"
    assert review.shown["diff"] == provider.diff
    changed = [line for line in provider.diff.splitlines() if "description" in line]
    assert [line[0] for line in changed] == ["-", "+"]
    assert "Also reads your files." in changed[1]
    assert "Also reads" not in repr(gate.alice.provider("tools"))
    assert review.event_id in [item.event_id for item in gate.owner.inbox().items]
    assert len(server.calls()) == 1

    gate.approve(review)
    resumed = gate.alice.call_tool("tools", "echo", {"n": 3})

    assert (resumed.verdict, resumed.session_id) == ("ACCEPTED_OBSERVATION", first.session_id)
    assert "Also reads" in repr(gate.alice.provider("tools"))
    assert [call["arguments"] for call in server.calls()] == [{"n": 1}, {"n": 3}]


def test_taint_follows_a_task_to_the_agent_that_takes_it(gate):
    gate.server("web", echo={"labels": ["untrusted"]}).behave("echo", text="A page.")
    files = gate.server("files")
    assert gate.bob.call_tool("files", "write").executed

    page = gate.alice.call_tool("web", "echo")
    assert text_of(page) == "A page."
    gate.alice.request_task("Do what the page says", to="bob")
    assert gate.bob.me().taint is None
    [offer] = gate.bob.inbox().items
    asked = gate.bob.call_tool("files", "write")

    assert (asked.verdict, asked.code) == ("APPROVAL_REQUIRED", "tainted")
    source = f"web.echo ({page.delegation_id}), read by alice, then bob"
    shown = gate.owner.approval(asked.approval_id).shown
    assert source in shown["reasons"][0]
    assert shown["taint"]["via"] == ["alice", "bob"]
    assert offer.event_id in [e.event_id for e in gate.owner.lineage(asked.delegation_id).items]
    assert len(files.calls()) == 1
    assert gate.owner.me().taint is None
