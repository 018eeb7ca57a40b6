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
