"""Whether an action ran is shown on every face, apart from the verdict on its result."""

import re
import sys

import pytest

from tests.console.visitor import Visitor
from tests.gate.process import IMPATIENT
from tests.scanning.samples import POISON, card_number
from tests.subjects.hooks.test_desktop import shown  # noqa: F401
from tests.support.gateway import Bench

ERROR = {"error": {"code": 1, "message": "The mailbox is full"}}
# What the tool does, the fact on the wire, and what the faces say.
ENDS = {
    "held": ({"text": POISON}, "ran", r"\bran\b|has run|already happened"),
    "error": (ERROR, "failed", r"(ran|run|made,) and failed"),
    "crash": ({"crash": 3}, "unknown", r"may or may not"),
}


def notices(client):
    return [each for each in client.inbox().items if each.kind == "approved_action_failed"]


@pytest.mark.parametrize("end", ENDS)
def test_every_face_says_what_came_of_an_approved_call(
    bench, server, open_gate, open_bridge, shell, end
):
    behaviour, action, words = ENDS[end]
    server.behave("send", **behaviour)
    gate = open_gate("tools", "--name", "gem", program=IMPATIENT)
    gate.refused("send")
    bench.owner.respond_approval("a-1", "approved")
    found = bench.owner.request("d-1", wait=60)
    bridge, console = open_bridge("--name", "gem"), Visitor(bench.broker, bench.owner)
    late = gate.begin("send").outcome()

    faces = {
        "diagnosis": bench.owner.diagnose("d-1").sentence,
        "why": shell("why", "d-1").splitlines()[-1],
        "request list": shell("request", "list"),
        "request show": shell("request", "show", "d-1"),
        "approval": shell("show", "a-1"),
        "log": shell("log"),
        "inbox": shell("inbox", "--as", "gem"),
        "bridge": bridge("show", id="d-1"),
        "providers": console.get("/providers").words,
        "lineage": console.get("/lineage?id=d-1").words,
    }

    assert [name for name, text in faces.items() if not re.search(words, text)] == []
    assert [name for name, text in faces.items() if re.search(r"\brefused\b", text)] == []
    assert "is refused" not in str(late)
    assert late["isError"]
    assert found.action == action
    assert bench.broker.http("GET", "/requests", token=bench.owner.token).json["items"][0][
        "action"
    ] == (action)


def test_a_held_result_says_that_its_call_ran_before_and_after_a_rejection(bench, server, shell):
    server.behave("write", text=card_number())
    held = bench.alice.call_tool("tools", "write")
    console = Visitor(bench.broker, bench.owner)

    assert "The call ran" in shell("show", held.approval_id)
    assert "The call ran" in shell("show", held.evidence_id, "--as", "owner")
    assert "The call ran" in console.get().words
    assert "The call ran" in console.get(f"/evidence/{held.evidence_id}").words
    assert "The call ran" in shell("reject", held.approval_id, "--as", "owner")
    assert bench.owner.diagnose("d-1").sentence == "d-1 ran, and its result is withheld."


def test_a_refused_request_says_that_it_did_not_run(bench, server, shell):
    assert bench.alice.call_tool("tools", "erase").action == "not_run"

    assert "did not run" in shell("log")
    assert "did not run" in shell("request", "list")


@pytest.mark.parametrize("end", ["error", "crash", "drift"])
def test_the_approver_hears_once_of_what_went_wrong(bench, server, shell, end):
    ann = bench.broker.join("ann", "approver", kind="human")
    asked = bench.alice.call_tool("tools", "send")
    if end == "drift":
        server.configure(on_list={"crash": 3})
    else:
        server.behave("send", **ENDS[end][0])

    ann.respond_approval(asked.approval_id, "approved")
    bench.outcome(asked)

    words = "did not run" if end == "drift" else ENDS[end][2]
    assert [each.delegation_id for each in notices(ann)] == ["d-1"]
    assert re.search(
        rf"d-1 \(tools.send\), which ann approved, ({words})", shell("inbox", "--as", "ann")
    )
    assert notices(bench.owner) == []


def test_the_console_shows_the_approver_a_call_that_a_restart_cut_off(bench, server):
    server.behave("send", hang=True)
    bench.approve(bench.alice.call_tool("tools", "send"))
    server.wait_for("call")

    bench.broker.restart()

    words = Visitor(bench.broker, bench.owner).get().words
    assert "d-1 (tools.send), which owner approved, may or may not have run" in words


@pytest.mark.skipif(sys.platform != "linux", reason="notify-send is Linux's")
def test_the_approver_gets_a_desktop_notification(shown, start_broker, tmp_path):  # noqa: F811
    bench = Bench(start_broker("[notifications]\ndesktop = true"), tmp_path)
    bench.server().behave("send", **ERROR)

    bench.approved(bench.alice.call_tool("tools", "send"))

    title = "tools.send, which you approved, ran and failed"
    assert shown(title)[-1] == [title, "See `intentd show d-1`."]


def test_nobody_is_told_of_a_success_or_of_what_nobody_approved(bench, server):
    bench.approved(bench.alice.call_tool("tools", "send"))
    assert bench.alice.call_tool("tools", "write", {"do": ERROR}).outcome == "failed"

    assert notices(bench.owner) == []


def test_a_hook_whose_call_fails_has_failed_and_its_approver_hears(bench, server):
    params = {"provider": "tools", "tool": "send", "arguments": {"do": ERROR}}
    hook = bench.alice.schedule_hook("call_tool", params, {"after_seconds": 60})
    bench.owner.respond_approval(hook.approval_id, "approved")

    bench.broker.advance(60)

    bench.until(lambda: bench.owner.hook(hook.hook_id).status in ("completed", "failed"))
    ended = bench.owner.hook(hook.hook_id)
    assert (ended.status, ended.reason) == ("failed", "its call d-1 ran and failed")
    assert len(notices(bench.owner)) == 1
