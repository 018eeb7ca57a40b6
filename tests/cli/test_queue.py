"""`intentd approvals`, and deciding several at once."""

import re
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from intentd.text.queue import queue_lines
from tests.subjects.waking.turns import open_window


def test_identical_prompts_are_one_card_whose_command_decides_them_all(broker, owner):
    ann, bob = open_window(broker, "ann"), open_window(broker, "bob", "blog")
    for window, given in (
        (ann, {"command": "make test", "cwd": "/src/one", "description": "Test"}),
        (bob, {"command": "make deploy"}),
        (bob, {"command": "make test", "cwd": "/src/two", "description": "Check"}),
    ):
        window.request_permission("Bash: make", tool="Bash", input=given)
    listed = owner("approvals")
    assert listed.count("make test") == 2  # its title and its input
    assert "ann in /src/one (app): a-1" in listed and "bob in /src/two (blog): a-3" in listed
    owner(*re.search("All at once: intentd (.*)", listed)[1].split())
    statuses = [each.status for each in broker.owner.approvals().items]
    assert statuses == ["approved", "pending", "approved"]


def test_the_list_is_narrowed(broker, owner):
    ann, bob = open_window(broker, "ann"), open_window(broker, "bob", "blog")
    ann.request_approval("Deploy")
    ann.request_permission("Bash: ls")
    bob.request_approval("Publish")

    def listed(*options):
        return re.findall(r"(?m)^a-\d", owner("approvals", *options))

    assert listed("--agent", "@Ann") == ["a-1", "a-2"]
    assert listed("--agent", "ann", "--subject", "Permission") == ["a-2"]
    assert listed("--project", "blog") == ["a-3"]
    assert owner("approvals", "--agent", "cat") == "No pending approvals match.\n"


def test_what_expires_soon_is_named_even_past_the_limit(broker, bob):
    for _ in range(4):
        bob.request_approval("Deploy")
    pending = [
        replace(each, expires_at=datetime.now(UTC) + timedelta(minutes=left))
        for each, left in zip(broker.owner.approvals().items, (60, 10, 60, 5), strict=True)
    ]
    assert queue_lines(pending, 1)[-1].endswith("soonest first: a-4 a-2")


def test_a_result_that_is_submitted_again_says_so(broker, bob, owner):
    bob.accept_task(broker.owner.request_task("Fix", to="bob").task_id)
    broker.owner.respond_approval(bob.submit_result("t-1", "Old").approval_id, "rejected", "Why")
    bob.submit_result("t-1", "New")
    card = owner("approvals")
    assert re.search(r"owner rejected a-1\.\s+│ Why.*│ -Old\s+│ \+New", card, re.S)


def test_status_asks_for_nothing_that_is_settled(broker, owner):
    ann = open_window(broker, "ann")
    broker.owner.request_task("Fix", to="ann")
    ann.request_permission("Bash: ls")
    owner("approve", "a-1")
    ann.signal("session_ended")
    assert "closed with work left" in owner("status")
    owner("task", "cancel", "t-1")
    screen = owner("status")
    assert screen.startswith("Nothing waits for you.") and "work left" not in screen


def test_status_gives_the_way_on_for_a_task_that_can_never_start(broker, bob, owner):
    for needs in ([], [], ["t-1", "t-2"]):
        broker.owner.request_task("Fix", to="bob", depends_on=needs)
    broker.owner.cancel_task("t-2")
    way_on = re.search("can never start.*`intentd (.*)`", owner("task", "show", "t-3"))[1]
    assert "can never start" in owner("status")
    assert owner(*way_on.split()) == "t-3 is open and waits for t-1 to be completed.\n"


def test_search_finds_a_word_deep_in_a_text_and_is_narrowed_by_date(broker, bob, owner):
    bob.send_message("Filler. " * 100 + "Meet at the Café.", to="owner")
    assert "Meet at the Café." in owner("search", "cafe", "--from", "bob", "--until", "2027-01-05")
    for narrowed in (("--since", "2027-01-06"), ("--until", "2027-01-02"), ("--from", "owner")):
        assert owner("search", "cafe", *narrowed).startswith("Nothing matches")
