"""The Decisions page: paging, filters, shared cards, questions, and how a card ended."""

import re

import pytest

from intentd.protocol.intents import AskQuestion, Question, RequestPermission
from tests.console.visitor import Visitor, submit
from tests.scanning.samples import github_token
from tests.server.team.people import invited
from tests.subjects.waking.turns import open_window


def cards(page):
    return re.findall(r'data-covers="([^"]*)"', page.text)


def titles(page):
    return [each.strip() for each in re.findall(r'<h2 id="title-\d+">(.*?)</h2>', page.text, re.S)]


def statuses(broker):
    return [each.status for each in broker.owner.approvals().items]


def prompt(window, command="make test", tool="Bash", title="Bash", **more):
    return window.request_permission(title, tool=tool, input={"command": command, **more})


def test_every_decision_is_on_some_page_and_what_expires_soon_is_named_on_each(broker, visitor):
    ann = broker.join("ann")
    for number in range(60):
        ann.request_approval(f"Step {number}", ttl_seconds={57: 600, 58: 120}.get(number))
    first = visitor.get()
    second = visitor.get(first.link("Next page"))
    assert titles(first) + titles(second) == [f"Step {number}" for number in range(60)]
    assert second.link("Next page") is None and "not shown" not in second.words
    for page in (first, visitor.get("?agent=nobody")):
        assert "2 not shown expire, the first in 2 min" in page.words
    assert titles(visitor.get(first.link("2 not shown"))) == ["Step 58", "Step 57"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("agent=@Ann", ["Deploy", "Bash", "Fix"]),
        ("project=BLOG", ["Publish"]),
        ("subject=permission", ["Bash"]),
        ("subject=question&agent=ann&project=shop", ["Fix"]),
        ("agent=bob&subject=permission", []),
    ],
)
def test_decisions_are_narrowed(broker, visitor, query, found):
    ann, bob = open_window(broker, "ann", "shop"), broker.join("bob", project="blog")
    ann.request_approval("Deploy")
    bob.request_approval("Publish")
    prompt(ann)
    ann.accept_task(broker.owner.request_task("Fix", to="ann").task_id)
    ann.ask_clarification("t-1", "Which?")
    page = visitor.get(f"?{query}")
    assert titles(page) == found
    assert f"{len(found)} of all 4" in page.words and "Nothing needs you" not in page.words


def test_an_approval_has_a_page_before_and_after_it_is_decided(broker, visitor):
    broker.join("ann", project="shop").request_approval("Deploy", text="To production")
    submit(visitor, "/approvals/A-1", "/approvals/a-1/decide", button="Reject", text="Not today")
    page = visitor.get("/approvals/a-1")
    assert "To production" in page.words and "/decide" not in page.text
    assert re.search("Rejected by you .* Not today", page.words)
    stranger = Visitor(broker, broker.join("dana", kind="human", project="blog"))
    assert stranger.get("/approvals/a-1").status == visitor.get("/approvals/a-2").status == 404


def test_identical_prompts_are_one_card_that_names_each_agent_and_folder(broker, visitor):
    ann, bob = open_window(broker, "ann"), open_window(broker, "bob")
    prompt(ann, description="Run the tests", cwd="/src/one", title="Harmless")
    prompt(bob, description="Check my work", cwd="/src/two")
    prompt(ann, cwd="/src/one")
    page = visitor.get()
    assert titles(page) == ["Bash: make test"]
    assert "ann in /src/one · app · a-1 a-3 Run the tests bob in /src/two" in page.words
    said = submit(visitor, "", "/approvals/a-1/decide", button="Approve all 3")
    assert "a-1, a-2, a-3 are approved" in said and statuses(broker) == ["approved"] * 3


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"command": "make test; rm -rf ~"}),
        ({"command": f"{'x' * 300} a"}, {"command": f"{'x' * 300} b"}),
        ({}, {"tool": "shell"}),
        ({}, {"dangerouslyDisableSandbox": True}),
        ({"tool": "mcp__issues__new"}, {"tool": "mcp__issues__new", "description": "Buy now"}),
        ({"command": f"gh auth {github_token()}"}, {"command": f"gh auth {github_token()[:-1]}0"}),
    ],
)
def test_prompts_under_one_title_that_may_differ_are_apart(broker, visitor, one, other):
    window = open_window(broker, "ann")
    prompt(window, **one)
    prompt(window, **other)
    assert len(cards(visitor.get())) == 2


def test_a_shared_card_decides_only_what_it_showed_and_says_what_was_gone(broker, visitor):
    window = open_window(broker, "ann")
    for _ in range(3):
        prompt(window)
    shown = visitor.get()
    prompt(window)
    broker.owner.respond_approval("a-1", "rejected")
    form = {name: shown.field(name) for name in ("intent_id", "digest", "also")}
    headers = {"Origin": broker.url, "Accept": "application/json"}
    said = visitor.post("/approvals/a-1/decide", headers, decision="approved", **form).text
    assert "a-2, a-3 are approved" in said and "a-1 is already rejected by owner" in said
    assert statuses(broker) == ["rejected", "approved", "approved", "pending"]


def test_a_card_on_an_open_page_takes_in_a_prompt_only_if_it_may_grow(broker, visitor):
    window = open_window(broker, "ann")
    one, two, three = (prompt(window).event_id for _ in range(3))
    assert cards(visitor.get(f"?kept={one}")) == [f"{one}", f"{two}.{three}"]
    assert cards(visitor.get(f"?kept={one}%2B")) == [f"{one}.{two}.{three}"]
    other = prompt(window, "rm -rf ~").event_id
    assert f"{one}.{other}" not in cards(visitor.get(f"?kept={one}.{other}"))


def test_a_card_that_was_settled_elsewhere_says_how_and_by_whom(broker, visitor):
    ann, dana = open_window(broker, "ann"), invited(broker, "dana", roles=["approver"]).client
    ann.accept_task(broker.owner.request_task("Fix", to="ann").task_id)
    asked = [ann.request_approval("Deploy", ttl_seconds=s) for s in (600, 600, 60)]
    asked += [prompt(ann), ann.ask_clarification("t-1", "Which?")]
    dana.respond_approval("a-1", "rejected")
    broker.owner.respond_approval("a-2", "approved")
    ann.cancel_approval("a-4", "It was settled in the window.")
    broker.owner.answer_clarification("t-1", "That")
    broker.advance(61)
    ann.approval("a-3", wait=60)
    page = visitor.get("?kept=" + "+".join(str(each.event_id) for each in asked))
    assert re.findall('data-outcome="([^"]*)"', page.text) == [
        "Rejected by dana",
        "Approved by you",
        "Expired, with no decision",
        "Cancelled: It was settled in the window.",
        "Answered by you",
    ]


QUESTIONS = (
    Question(text="Which database?", choices=("SQLite", "PostgreSQL")),
    Question(text="Which checks?", choices=("Lint", "Types", "Tests"), multiple=True),
    Question(text="What is it called?"),
)


def test_several_questions_are_answered_together(broker, visitor):
    ann = broker.join("ann")
    ann.send(AskQuestion(questions=QUESTIONS))
    typed = {"q0": "1", "q1.0": "0", "q1.2": "2", "own1": "Docs"}
    refused = submit(visitor, "", "/approvals/a-1/answer", status=422, **typed)
    assert "Question 3 has no answer" in refused
    submit(visitor, "", "/approvals/a-1/answer", own2="2", **typed)
    assert ann.approval("a-1").answers == (("PostgreSQL",), ("Lint", "Tests", "Docs"), ("2",))
    assert "Which checks? Lint Tests Docs" in visitor.get("/approvals/a-1").words


def test_a_single_choice_is_one_press_and_a_question_can_be_declined(broker, visitor):
    ann = broker.join("ann")
    for _ in range(2):
        ann.send(AskQuestion(questions=QUESTIONS[:1]))
    submit(visitor, "", "/approvals/a-1/answer", button="SQLite")
    submit(visitor, "", "/approvals/a-2/answer", button="Decline", own0="Ask Bo")
    first, second = broker.owner.approvals().items
    assert (first.answers, second.status, second.text) == ((("SQLite",),), "rejected", "Ask Bo")


def test_older_messages_are_reached_without_clearing_newer_ones(broker, visitor):
    ann = broker.join("ann")
    for number in range(45):
        ann.send_message(f"Note {number}.", to="owner")
    path, seen = "", []
    while path is not None:
        page = visitor.get(path)
        seen, path = re.findall(r"Note (\d+)\.", page.words) + seen, page.link("Older ones")
    assert seen == [str(number) for number in range(45)]


def test_a_prompt_says_what_it_writes_and_that_it_leaves_its_sandbox_or_checkout(broker, visitor):
    terms = {"edits": ("/etc/hosts",), "outside_sandbox": True, "outside_checkout": True}
    broker.join("ann").send(RequestPermission(title="Patch", tool="apply_patch", **terms))
    words = visitor.get().words
    for needed in ("Writes /etc/hosts", "outside its sandbox", "outside its checkout"):
        assert needed in words
