"""What each kind of request from a host does, and how far a host reaches."""

from base64 import b64encode
from hashlib import sha256

import pytest

from tests.scanning import samples
from tests.support.gateway import echoed, judged
from tests.support.refusals import refused

CARD = {"type": "progress", "percent": 40}


@pytest.fixture
def session(gate):
    return gate.host().open_session()


@pytest.fixture
def task_id(gate):
    return gate.alice.request_task("Ship it", to="bob").task_id


def answer(reply):
    assert reply.status == "done", reply
    return reply.result["structuredContent"]


def intent(kind, body, **envelope):
    return "SUGGEST_INTENT", {"kind": kind, "body": body, **envelope}


def test_an_observation_is_context_in_a_thread_marked_with_its_source(gate, session, task_id):
    seen = session.send("OBSERVE", {"text": "CI is red", "task_id": task_id})
    loose = [answer(session.send("OBSERVE", {"text": text})) for text in ("One", "Two")]

    assert seen.verdict == "ACCEPTED_OBSERVATION"
    last = gate.owner.thread(answer(seen)["thread_id"]).items[-1]
    assert (last.sender, last.body["text"]) == ("provider:scout", "CI is red")
    assert last.body["taint"]["provider_id"] == "scout"
    assert loose[0]["thread_id"] == loose[1]["thread_id"] != last.thread_id
    assert gate.alice.inbox().items == []


def test_a_query_is_answered_within_the_snapshot(gate, session, task_id):
    reviewed = gate.host("guest", tier="USER_ADDED_REVIEWED").open_session()
    thread = {"query": "thread", "task_id": task_id}

    assert (
        answer(reviewed.send("QUERY", {"query": "task", "task_id": task_id}))["title"] == "Ship it"
    )
    assert answer(session.send("QUERY", thread))["items"][0]["from"] == "alice"
    assert judged(reviewed.send("QUERY", thread)) == ("POLICY_BLOCKED", "not_permitted", False)
    assert session.send("QUERY", {"query": "SELECT 1"}).verdict == "SCHEMA_INVALID"


def test_a_suggested_intent_is_sent_under_the_hosts_name(gate, session):
    sent = session.send(*intent("request_task", {"title": "Fix CI"}, to={"participants": ["bob"]}))

    task = gate.bob.task(answer(sent)["task_id"])
    assert (task.title, task.requester, task.project) == ("Fix CI", "provider:scout", "shop")
    assert gate.bob.me().taint.delegation_id == sent.delegation_id
    assert gate.kinds(sent.delegation_id)[:4] == [
        "delegation_requested",
        "verdict_issued",
        "action_started",
        "request_task",
    ]
    with refused("not_found"):
        gate.bob.request(sent.delegation_id)
    assert gate.bob.lineage(task.task_id).items[0].kind == "request_task"


def test_a_host_can_take_a_task_that_names_it_but_is_never_selected(gate, session):
    assert gate.alice.send_message("Hello", to="all").recipients == ("bob", "owner")
    task_id = gate.alice.request_task("Look around", to="provider:scout").task_id

    session.send(*intent("accept_task", {}, task_id=task_id))
    session.send(*intent("submit_result", {"text": "Nothing new"}, task_id=task_id))

    assert gate.alice.task(task_id).submissions[0].sender == "provider:scout"
    assert gate.alice.me().taint.provider_id == "scout"


def test_a_host_never_decides_an_approval(gate, session, task_id):
    asked = gate.alice.request_approval("May I?", task_id=task_id)
    decision = intent("respond_approval", {"decision": "approved"}, approval_id=asked.approval_id)
    assert judged(session.send(*decision)) == ("POLICY_BLOCKED", "not_permitted", False)
    assert gate.owner.approval(asked.approval_id).status == "pending"


def test_a_suggested_call_is_made_by_the_broker_and_its_result_is_judged(gate, session):
    gate.server().behave("write", text=samples.POISON)
    gate.server("strict", tier="USER_ADDED_REVIEWED")

    def suggest(provider, tool):
        wanted = {"provider": provider, "tool": tool, "arguments": {"n": 1}}
        return session.send("SUGGEST_TOOL_REQUEST", wanted)

    assert echoed(suggest("tools", "echo")) == {"n": 1}
    held = suggest("tools", "write")
    assert (*judged(held), held.result) == ("QUARANTINED", "prompt_poisoning", True, None)
    assert suggest("strict", "write").verdict == "APPROVAL_REQUIRED"


def test_a_host_learns_nothing_of_a_provider_beyond_its_reach(gate):
    server = gate.server()
    session = gate.host(reach=["other"]).open_session()
    replies = [
        session.send("SUGGEST_TOOL_REQUEST", {"provider": provider, "tool": tool})
        for provider, tool in [("tools", "echo"), ("tools", "ecko"), ("none", "echo")]
    ]
    assert {(each.verdict, each.reason) for each in replies} == {
        ("POLICY_BLOCKED", "there is no such provider that this host may reach")
    }
    assert server.calls() == []


def test_a_card_is_shown_in_the_tasks_view(gate, session, task_id):
    cards = [
        {"type": "text", "text": "Hi"},
        {"type": "table", "columns": ["a"], "rows": [[1]]},
        CARD,
    ]
    for card in cards:
        session.send("SUGGEST_PRESENTATION", {"task_id": task_id, "card": card})
    page = {"task_id": task_id, "card": {"type": "html", "text": "<b>Hi</b>"}}

    assert session.send("SUGGEST_PRESENTATION", page).verdict == "SCHEMA_INVALID"
    for shown, card in zip(gate.owner.task(task_id).cards, cards, strict=True):
        assert card.items() <= shown.card.items()


def test_an_artifact_is_stored_under_its_hash_and_bytes_need_approval(gate, session, task_id):
    picture = b"\x89PNG\r\n\x1a\n\xff\xfe"
    report = {"task_id": task_id, "name": "report.md", "text": "# 报告"}
    shot = {"task_id": task_id, "name": "shot.png", "blob": b64encode(picture).decode()}

    written = answer(session.send("CREATE_ARTIFACT", report))
    asked = session.send("CREATE_ARTIFACT", shot)
    assert judged(asked) == ("APPROVAL_REQUIRED", "sensitive_content", False)
    gate.approved(asked)

    assert gate.bob.artifact(task_id, written["sha256"]) == "# 报告".encode()
    assert gate.bob.artifact(task_id, sha256(picture).hexdigest()) == picture
    assert [each.name for each in gate.owner.task(task_id).artifacts] == ["report.md", "shot.png"]
    assert session.send("CREATE_ARTIFACT", report | {"name": "../x"}).verdict == "SCHEMA_INVALID"


def test_a_reviewed_host_needs_approval_for_all_but_reading(gate, task_id):
    session = gate.host(tier="USER_ADDED_REVIEWED").open_session()
    card = ("SUGGEST_PRESENTATION", {"task_id": task_id, "card": CARD})
    for request in [
        intent("send_message", {"text": "Hi"}, task_id=task_id),
        ("CREATE_ARTIFACT", {"task_id": task_id, "name": "a", "text": "b"}),
        card,
    ]:
        asked = session.send(*request)
        assert judged(asked) == ("APPROVAL_REQUIRED", "needs_approval", False)
        assert session.send(*card).code == "session_paused"
        assert session.send("OBSERVE", {"text": "Waiting"}).executed
        assert session.send("QUERY", {"query": "tasks"}).executed
        assert gate.approved(asked).outcome == "succeeded"


def test_an_approved_suggestion_fails_if_it_can_no_longer_be_done(gate, task_id):
    session = gate.host(tier="USER_ADDED_REVIEWED").open_session()
    offered = gate.alice.request_task("Look around", to="provider:scout").task_id
    asked = session.send(*intent("accept_task", {}, task_id=offered))
    gate.alice.cancel_task(offered)

    over = gate.approved(asked)

    assert (over.outcome, answer(over)["code"]) == ("failed", "task_closed")


def test_a_host_is_confined_to_its_project(gate, session, task_id):
    carl = gate.broker.join("carl", project="other")
    gate.broker.join("dora", project="other")
    theirs = carl.request_task("Private", to="dora")
    there = {"task_id": theirs.task_id}
    reminder = {"target": "carl", "subject": "Hi", "message": "Hi"}
    hook = {"kind": "remind", "params": reminder, "schedule": {"after_seconds": 60}}

    for request in [
        ("OBSERVE", {"text": "Hi", "thread_id": theirs.thread_id}),
        ("QUERY", {"query": "task", **there}),
        ("QUERY", {"query": "thread", **there}),
        ("SUGGEST_PRESENTATION", {"card": CARD, **there}),
        ("CREATE_ARTIFACT", {"name": "a", "text": "b", **there}),
        intent("send_message", {"text": "Hi"}, **there),
        intent("send_message", {"text": "Hi"}, to={"participants": ["carl"]}),
        intent("send_message", {"text": "Hi"}, to={"participants": ["carl"]}, task_id=task_id),
        intent("request_task", {"title": "Hi"}, to={"project": "other", "broadcast": True}),
        intent("reserve_paths", {"paths": ["src"], "project": "other"}),
        intent("schedule_hook", hook),
    ]:
        assert session.send(*request).verdict == "POLICY_BLOCKED", request
    tasks = answer(session.send("QUERY", {"query": "tasks"}))["items"]
    people = answer(session.send("QUERY", {"query": "participants"}))["items"]
    assert [each["task_id"] for each in tasks] == [task_id]
    assert [each["participant_id"] for each in people] == ["alice", "bob", "provider:scout"]
    with refused("not_found"):
        carl.provider("scout")


def test_a_payload_must_fit_the_schema_that_the_host_declared(gate):
    short = {"properties": {"text": {"maxLength": 5}}}
    session = gate.host(descriptor={"kinds": {"OBSERVE": short}}).open_session()
    assert session.send("OBSERVE", {"text": "Short"}).executed
    assert session.send("OBSERVE", {"text": "Too long"}).verdict == "SCHEMA_INVALID"
    assert session.send("RUN_SHELL", {}).verdict == "POLICY_BLOCKED"


def test_a_hosts_hooks_end_when_it_leaves_service(gate, session):
    reminder = {"target": "bob", "subject": "Hi", "message": "Hi"}
    hook = {"kind": "remind", "params": reminder, "schedule": {"after_seconds": 60}}
    hook_id = answer(session.send(*intent("schedule_hook", hook)))["hook_id"]
    gate.owner.change_provider("scout", enabled=False)
    assert gate.owner.hook(hook_id).status == "cancelled"
