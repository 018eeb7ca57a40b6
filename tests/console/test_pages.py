"""What the pages show, to whom, and their forms without any script."""

import html
import re

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from intentd.cli.main import cli
from intentd.console.text import markdown
from intentd.subjects.approvals import reads as approval_reads
from intentd.text.approvals import approval_card
from tests.console import scene
from tests.console.visitor import Visitor
from tests.support.gateway import Bench


def test_a_busy_day(broker, visitor, tmp_path):
    scene.fill(broker, tmp_path)
    assert {path: visitor.get(path).status for path in scene.PAGES} == dict.fromkeys(
        scene.PAGES, 200
    )
    decisions = visitor.get().words
    assert decisions.startswith("(19) Decisions")
    for needed in (
        "git push --force-with-lease",
        "billing@example.com",
        "4111 1111",
        "11 min left",
    ):
        assert needed in decisions
    assert "Working on t-3 Update the invoice template" in decisions
    assert "Why is this stuck? t-2 waits for owner" in visitor.get("/tasks/t-2").words
    assert "504,000 tokens" in visitor.get("/agents?period=week").words
    assert "1 wake" in visitor.get("/agents?period=week").words
    link = re.search(
        f'href="{visitor.home}([^"]*/artifacts/[^"]*)"', visitor.get("/tasks/t-2").text
    )[1]
    assert visitor.get(link).headers["Content-Disposition"].startswith("attachment")
    assert "id_rsa" in visitor.get("/evidence/ev-1").words
    assert visitor.post("/evidence/ev-1/purge").status == 303
    assert "id_rsa" not in visitor.get("/evidence/ev-1").words


def test_a_tainted_call_names_its_source_and_cannot_be_granted(broker, visitor, tmp_path):
    bench = Bench(broker, tmp_path)
    bench.server(echo={"labels": ["untrusted"]})
    bench.alice.call_tool("tools", "echo", {})
    bench.alice.call_tool("tools", "send", {})
    words = visitor.get().words
    assert "Taint Untrusted output of tools.echo" in words and "Allow for" not in words
    assert "Tainted" in visitor.get("/agents").words
    visitor.post("/taint/clear", agent="alice")
    assert "Tainted" not in visitor.get("/agents").words


def test_switches(broker, visitor, tmp_path):
    Bench(broker, tmp_path).server()
    visitor.post("/wakes", agent="alice", pause="yes")
    assert "paused" in visitor.get("/agents").words
    visitor.post("/wakes", agent="alice")
    assert "paused" not in visitor.get("/agents").words
    visitor.post("/away", away="yes")
    assert broker.owner.status().away
    visitor.post("/providers/tools/switch")
    assert broker.owner.provider("tools").state == "DISABLED"


def test_reply_to_a_message(broker, visitor):
    alice = broker.join("alice")
    alice.send_message("The disk is full.", to="owner")
    action = re.search(f'action="{visitor.home}(/threads/[^"]*)"', visitor.get().text)[1]
    visitor.post(action, intent_id="one", text="Thanks.")
    assert alice.inbox().items[-1].body["text"] == "Thanks."


def test_a_long_chain_of_dependencies_is_cut_and_says_so(broker, visitor):
    broker.join("alice")
    for number in range(70):
        broker.owner.request_task("Step", to="alice", depends_on=[f"t-{number}"] if number else [])
    page = visitor.get("/tasks/t-35")
    assert page.text.count("<rect") == 60 and "only the nearest 60" in page.words


@pytest.mark.parametrize("path", ["/agents", "/providers"])
def test_an_empty_page_teaches_a_command_that_exists(visitor, path):
    command = re.search(r"<pre>intentd ([a-z ]+)", visitor.get(path).text)[1]
    assert CliRunner().invoke(cli, [*command.split(), "--help"]).exit_code == 0


def test_a_form_sent_twice_acts_once(broker, visitor):
    broker.join("alice")
    form = {"intent_id": visitor.get("/board").field("intent_id"), "title": " Fix ", "to": "@Alice"}
    replies = [visitor.post("/tasks", **form) for _ in range(2)]
    assert [each.headers["Location"] for each in replies] == [f"{visitor.home}/tasks/t-1"] * 2
    assert [task.title for task in broker.owner.tasks().items] == ["Fix"]


def test_a_refused_form_names_the_cause_and_loses_nothing(visitor):
    reply = visitor.post("/tasks", intent_id="one", title="Fix", text="A long brief", to="nobody")
    assert reply.status == 404
    assert "nobody" in reply.words and "A long brief" in reply.words


def test_a_decision_needs_the_digest_of_what_was_shown(broker, visitor):
    broker.join("alice").request_approval("Deploy")
    form = {"intent_id": "one", "decision": "approved"}
    assert visitor.post("/approvals/a-1/decide", **form).status == 422
    assert visitor.post("/approvals/a-1/decide", digest="other", **form).status == 409
    visitor.post("/approvals/a-1/decide", digest=visitor.get().field("digest"), **form)
    assert broker.owner.approval("a-1").status == "approved"


def test_the_board_filters_and_pages(broker, visitor):
    broker.join("alice", project="shop")
    broker.join("bob", project="blog")
    for number in range(21):
        broker.owner.request_task(f"Cart {number}.", to="alice")
    broker.owner.request_task("Feed", to="bob")
    for query in ("project=Blog", "agent=@Bob"):
        words = visitor.get(f"/board?{query}").words
        assert "Open 1 Feed" in words and "Cart" not in words
    words = visitor.get("/board").words
    assert "Open 22" in words and "Cart 0." not in words
    assert "Cart 0." in visitor.get("/board?status=open").words


def test_a_reminder_counts_until_it_is_done(broker, visitor):
    broker.owner.schedule_hook(
        "remind", {"target": "owner", "subject": "Tea"}, {"after_seconds": 60}
    )
    broker.advance(60)
    page = visitor.get()
    assert page.words.startswith("(1)") and "Tea" in page.words
    visitor.post("/inbox/read", shown=page.field("shown"))
    assert visitor.get().words.startswith("Decisions")


def test_redacted_content_is_gone_from_search(broker, visitor):
    sent = broker.join("alice").send_message("The word is swordfish", to="owner")
    assert "<mark>sword</mark>fish" in visitor.get("/history?q=sword").text
    broker.owner.redact(sent.event_id)
    for path in ("", "/history", "/history?q=sword", f"/lineage?id={sent.event_id}"):
        assert "fish" not in visitor.get(path).text


def test_a_human_has_only_their_own_rights(broker, tmp_path):
    scene.fill(broker, tmp_path, mark=" Private")
    dana = Visitor(broker, broker.join("dana", kind="human", project="blog"))
    for path in scene.PAGES:
        reply = dana.get(path)
        assert reply.status in (200, 403, 404)
        assert "Private" not in reply.text, path
    waiting = broker.owner.approvals(status="pending").items[0]
    decision = {"intent_id": "one", "digest": waiting.digest, "decision": "approved"}
    assert dana.post(f"/approvals/{waiting.approval_id}/decide", **decision).status in (403, 404)
    assert dana.post("/wakes", pause="yes").status == 403
    assert broker.owner.approval(waiting.approval_id).status == "pending"


@pytest.mark.parametrize("character", "\u202e\u200b\u200d\u00a0\u3164\r\x1b\U000e0041\ufe0f")
def test_what_cannot_be_seen_in_a_command_is_spelt_out(broker, visitor, character):
    body = {"title": "Bash", "input": {"command": f"ls{character}x"}}
    token = broker.join("alice").token
    broker.http("POST", "/intents", {"kind": "request_permission", "body": body}, token=token)
    assert f"ls \u27e8U+{ord(character):04X}\u27e9 x" in visitor.get().words


@pytest.mark.parametrize(
    "written",
    [
        "<b>x</b>",
        "![x](http://example.com/a.png)",
        "[x](javascript:x)",
        "[x](/console)",
        "&#x202e;",
    ],
)
def test_markdown_has_no_html_images_or_local_links(written):
    assert not re.search('<b>|<img|href="[^h]|\u202e', markdown(written))


def test_every_page_with_events_shows_their_headlines(broker, visitor):
    alice = broker.join("alice")
    alice.accept_task(broker.owner.request_task("Tidy", to="alice").task_id)
    alice.report_progress("t-1", "Halfway", percent=50)
    broker.owner.pause("alice")
    for path in ("/tasks/t-1", "/history", "/lineage?id=t-1"):
        assert "alice reports 50% on t-1" in visitor.get(path).words
    assert "owner pauses wakes for alice" in visitor.get("/history").words


def test_an_approval_of_a_new_subject_is_shown_whole_and_decided(broker, visitor, monkeypatch):
    broker.join("alice").request_approval("Merge the fix")
    present, terms = approval_reads.present, {"into": "release", "schedule": {"week": 9}}
    monkeypatch.setattr(
        approval_reads, "present", lambda *of: replace(present(*of), subject="merge", shown=terms)
    )
    page, card = visitor.get(), approval_card(broker.owner.approval("a-1"))
    assert "a-1 merge from alice" in card and "Merge Merge the fix" in page.words
    for needed in ("Merge the fix", "into", "release", '"week": 9'):
        assert needed in card and needed in html.unescape(page.words)
    visitor.post(
        "/approvals/a-1/decide", intent_id="one", decision="approved", digest=page.field("digest")
    )
    assert broker.owner.approval("a-1").status == "approved"
