"""The real Claude Code, the real Codex and a human finish one task through the broker."""

import json
import sys
from pathlib import Path

import pytest

from tests.agents.harness.claude_code import ClaudeCode
from tests.agents.harness.client import Client
from tests.agents.harness.conversation import Steps
from tests.agents.harness.request import Request
from tests.agents.harness.steps import Mcp, Say, WriteFile

INTENTD = Path(sys.executable).with_name("intentd")
MOST_POLLS = 6


def tool(name: str, **arguments: object) -> Mcp:
    return Mcp("intentd", name, arguments)


def until(text: str, step: Mcp) -> Steps:
    """Repeat a waiting call, as a model would. Returns the result that holds `text`."""
    for _ in range(MOST_POLLS):
        request = yield step
        if text in request.result:
            return request.result
    raise AssertionError(f"the model never saw {text!r}; last it saw {request.result!r}")


def in_inbox(text: str) -> Steps:
    return until(text, tool("inbox", wait_seconds=20))


@pytest.mark.parametrize("flavour", ["codex", "codex_in_code_mode"])
def test_a_task_goes_from_request_to_completed(
    claude: ClaudeCode, flavour: str, request: pytest.FixtureRequest
) -> None:
    codex: Client = request.getfixturevalue(flavour)
    workspace = claude.workspace
    claude.add_mcp_server("intentd", [INTENTD, "mcp", "--name", "lead", "--role", "planner"])
    codex.add_mcp_server("intentd", [INTENTD, "mcp", "--name", "builder"])

    def lead(first: Request) -> Steps:
        assert "never carry the user's authority" in first.text
        assert "mcp__intentd__request_task" in first.tools
        seen = yield tool("status")
        assert "You are lead (planner) in project project" in seen.result
        assert "builder (agent coder on main" in seen.result
        seen = yield tool(
            "request_task", title="Set the port", text="Write it to port.txt.", to=["role:coder"]
        )
        assert "t-1 is" in seen.result

        question = yield from in_inbox("Which port?")
        assert "builder asks lead about t-1" in question
        assert "answer task_id=t-1" in question
        seen = yield tool("answer", task_id="t-1", text="Use 7468.")
        assert "queued for builder" in seen.result

        result = yield from in_inbox("builder submits t-1")
        assert "artifact: port.txt" in result
        assert "approval_id=a-2" in result
        seen = yield tool("show", id="t-1")
        assert "owner approves a-1" in seen.result
        seen = yield tool(
            "approval", action="respond", approval_id="a-2", decision="approved", text="Well done."
        )
        assert "a-2 is approved" in seen.result
        yield Say("The port is set.")

    def builder(_: Request) -> Steps:
        seen = yield tool("status")
        assert "You are builder (coder) in project project" in seen.result
        offer = yield from in_inbox("lead offers t-1 to builder")
        assert "Write it to port.txt." in offer
        seen = yield tool("update_task", task_id="t-1", action="accept")
        assert "It is yours" in seen.result
        yield tool("ask", task_id="t-1", text="Which port?")
        answer = yield from in_inbox("Use 7468.")
        assert "lead offers" not in answer

        seen = yield tool("approval", action="request", task_id="t-1", title="Open port 7468")
        assert "a-1 awaits owner" in seen.result
        seen = yield tool("approval", action="respond", approval_id="a-1", decision="approved")
        assert "not_an_approver" in seen.result
        assert "Hint:" in seen.result
        waiting = tool("approval", action="wait", approval_id="a-1")
        decision = yield from until("a-1 is approved by owner (human)", waiting)
        assert "loopback only" in decision

        yield WriteFile(workspace.project / "port.txt", "7468\n")
        seen = yield tool("update_task", task_id="t-1", action="submit", artifacts=["port.txt"])
        assert "t-1 is" in seen.result
        review = yield from in_inbox("lead approves a-2")
        assert "Well done." in review
        yield Say("My work was accepted.")

    def intentd(*arguments: str) -> dict:
        return json.loads(workspace.run(INTENTD, "--json", *arguments))

    building = codex.start("Take whatever work comes.", builder)
    building.conversation.wait_for_request("You are builder")
    leading = claude.start("Have the port set.", lead)

    building.conversation.wait_for_request("not_an_approver")
    assert intentd("task", "show", "t-1")["status"] == "blocked"
    assert "Open port 7468" in workspace.run(INTENTD, "approvals")
    intentd("--as", "owner", "approve", "a-1", "loopback only")

    assert "The port is set." in leading.wait().output
    assert "My work was accepted." in building.wait().output
    assert (workspace.project / "port.txt").read_text() == "7468\n"
    assert intentd("task", "show", "t-1")["status"] == "completed"
    *intents, last = intentd("log", "--task", "t-1")["items"]
    assert [(event["from"], event["kind"]) for event in intents] == [
        ("lead", "request_task"),
        ("builder", "accept_task"),
        ("builder", "ask_clarification"),
        ("lead", "answer_clarification"),
        ("builder", "request_approval"),
        ("owner", "respond_approval"),
        ("builder", "submit_result"),
        ("lead", "respond_approval"),
    ]
    assert last["kind"] == "task_completed"
    assert intentd("verify")["ok"]
