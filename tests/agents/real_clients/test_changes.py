"""Real Claude Code writes a change, real Codex reviews it, and it is approved in a browser."""

from playwright.sync_api import expect

from tests.agents.harness.steps import Say, Shell, WriteFile
from tests.agents.harness.team import tool
from tests.console.conftest import browser  # noqa: F401

TEST = """import unittest
from stats import mean

class Mean(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 2]), 1.5)
"""


def test_a_change_is_returned_mended_reviewed_approved_and_landed(crew, claude, codex, browser):  # noqa: F811
    def submit(task_id, text, **more):
        return tool("update_task", task_id=task_id, action="submit", text=text, **more)

    def author(_):
        yield WriteFile(crew.folder() / "test_stats.py", TEST)
        yield WriteFile(
            crew.folder() / "stats.py", "def mean(of):\n    return sum(of) // len(of)\n"
        )
        yield submit("t-1", "All tests pass.")
        resumed = yield Say("It is submitted.")
        assert "It is submitted." in resumed.text
        news = yield tool("inbox")
        assert "AssertionError: 1 != 1.5" in news.result
        yield Shell("sed -i 's,//,/,' stats.py")
        yield submit("t-1", "It divides exactly now.")
        yield Say("It is mended.")
        news = yield tool("inbox")
        assert "Say what an empty list does." in news.result
        yield WriteFile(crew.folder() / "NOTES.md", "An empty list raises ZeroDivisionError.\n")
        yield submit("t-1", "A mean, with its test and a note.")
        yield Say("It is explained.")

    def reviewer(_):
        assert "id=t-1/diff" in (yield tool("show", id="t-2")).result
        task = (yield tool("show", id="t-1")).result
        assert "Add a mean" in task and "python3 -m unittest" in task
        assert "+    return sum(of) / len(of)" in (yield tool("show", id="t-1/diff")).result
        assert "sum(of) / len(of)" in (yield Shell("cat stats.py; touch scribble")).result
        yield submit("t-2", "Say what an empty list does.", verdict="changes")
        yield Say("I have asked for more.")
        assert "+An empty list" in (yield tool("show", id="t-1/diff")).result
        yield submit("t-3", "That covers it.", verdict="approve")
        yield Say("I approve.")

    claude.script_workers(author)
    codex.script_workers(reviewer)
    crew.set_up('order = ["claude-code", "codex"]')
    crew.as_owner("project", "set", "--check", "python3 -m unittest", "--review", "other")
    crew.start("Add a mean", "claude-code")
    for round_number in (2, 3):  # each has its own patience
        crew.until(lambda: (it := crew.owner.task("t-1").change) and it.round >= round_number)  # noqa: B023
    approval = crew.pending_approval()

    page = browser.new_page()
    page.goto(crew.owner.console_link())
    card = page.locator(".decision")
    for words in ("python3 -m unittest passed", "codex-w2 (codex) approves", "3 files", "$0."):
        expect(card).to_contain_text(words)
    expect(card.locator(".diff .good", has_text="sum(of) / len(of)")).to_be_visible()
    card.get_by_role("button", name="Approve").click()
    assert "has landed on main" in crew.as_owner("task", "wait", "t-1")

    assert crew.git("log", "-1", "--format=%an: %B") == "User: Add a mean\n\nIntentd-Task: t-1"
    assert crew.git("ls-files").split() == ["NOTES.md", "README.md", "stats.py", "test_stats.py"]
    assert [each.approval_id for each in crew.owner.approvals().items] == [approval.approval_id]
