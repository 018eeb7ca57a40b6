"""Standing rules for gated tools."""

import pytest

from intentd.protocol.rules import Rule
from tests.mcp_wire.test_real_servers import ENV
from tests.support.gateway import PROJECT, judged
from tests.support.git import new_repository
from tests.support.programs import program
from tests.support.refusals import refused


@pytest.fixture
def checkout(gate, tmp_path):
    """Both tools with an effect need approval at this tier, and `echo` taints."""
    gate.server(tier="USER_ADDED_REVIEWED", echo={"labels": ["untrusted"]})
    root = new_repository(tmp_path / PROJECT)
    (gate.broker.home.path / "projects").mkdir(exist_ok=True)
    (gate.broker.home.path / "projects" / PROJECT).symlink_to(root / ".git")
    gate.alice.folder = gate.bob.folder = root
    return root


def add(gate, effect, text=None, **fields):
    return gate.owner.add_rule(Rule(effect=effect, **fields), project=PROJECT, text=text)


def runs_unasked(gate, tool, **arguments):
    reply = gate.alice.call_tool("tools", tool, arguments)
    if reply.approval_id:
        gate.owner.respond_approval(reply.approval_id, "rejected")
    return reply.executed


def test_within_keeps_a_tool_to_the_callers_checkout(gate, checkout, tmp_path):
    add(gate, "allow", tool="Tools.write", within=("path",))
    (checkout / "out").symlink_to(tmp_path)
    for path in (f"{checkout}/notes/a.md", [f"{checkout}/a.md", f"{checkout}/b.md"]):
        assert runs_unasked(gate, "write", path=path, content="/* a comment */")
    outside = [f"{checkout}/{each}" for each in ("out/a.md", "../a.md", ".git/config", ".mcp.json")]
    # This server was given a folder of its own, from which it might take a relative path.
    for path in (*outside, "/etc/a", "~/a", [f"{checkout}/a", "/b"], 7, "a.md"):
        assert not runs_unasked(gate, "write", path=path), path
    assert not runs_unasked(gate, "write", file=f"{checkout}/a.md")


@pytest.mark.programs
def test_a_server_that_serves_the_callers_folder_may_be_given_relative_paths(gate, checkout):
    command = [str(program("mcp-server-filesystem")), "."]
    gate.owner.add_provider("files", command=command, env=ENV, folder=checkout)
    gate.owner.pin_provider("files", {"write_file": {"effect": "LOCAL_SIDE_EFFECT"}})
    add(gate, "allow", tool="files.write_file", within=("path",))
    for path in ("a.md", ".git/hooks/pre-commit"):
        gate.alice.call_tool("files", "write_file", {"path": path, "content": "Hello"})
    assert (checkout / "a.md").read_text() == "Hello"
    assert not (checkout / ".git/hooks/pre-commit").exists()


def test_one_web_page_need_not_make_every_write_ask_and_still_stops_a_send(gate, checkout):
    add(gate, "allow", tool="tools.write", within=("path",))
    add(gate, "allow", tool="tools.send")
    gate.alice.call_tool("tools", "echo", {"text": "A page"})
    held = gate.alice.call_tool("tools", "write", {"path": f"{checkout}/a.md", "content": "Hi"})
    [offered] = gate.owner.approval(held.approval_id).always
    assert (offered.within, offered.even_if_tainted) == (("path",), True)
    gate.owner.approve_always(held.approval_id, even_if_tainted=True)
    assert gate.outcome(held).executed
    assert runs_unasked(gate, "write", path=f"{checkout}/b.md")
    assert not runs_unasked(gate, "send", path=f"{checkout}/b.md")
    with refused("invalid_intent"):
        add(gate, "allow", tool="tools.send", within=("path",), even_if_tainted=True)


def test_a_deny_stops_any_call_says_why_and_outlasts_a_new_pin(gate, checkout):
    waiting = gate.bob.call_tool("tools", "send", {})
    add(gate, "allow", tool="tools.write")
    add(gate, "deny", "Use the wiki", tool="tools.echo")
    add(gate, "deny", "No mail today", tool="tools.send")
    assert gate.owner.approval(waiting.approval_id).text == "No mail today"
    assert not gate.outcome(waiting).executed
    gate.owner.pin_provider("tools", {"echo": {"effect": "READ_ONLY"}})
    denied = gate.alice.call_tool("tools", "echo", {})
    assert judged(denied) == ("POLICY_BLOCKED", "denied_by_rule", False)
    assert "Use the wiki" in denied.reason
    assert [each.rule.effect for each in gate.owner.rules().items] == ["deny", "deny"]


def test_a_grant_is_a_rule_and_settles_the_calls_that_wait(gate, checkout):
    first, second = (each.call_tool("tools", "send", {}) for each in (gate.alice, gate.bob))
    gate.approve(first, grant="project")
    assert gate.outcome(second).executed
    [made] = gate.owner.rules().items
    assert (made.rule.tool, made.granted_for) == ("tools.send", f"project:{PROJECT}")
    gate.owner.remove_rule(made.rule_id)
    assert gate.owner.provider("tools").grants == ()
    assert not runs_unasked(gate, "send", text="Again")


def test_a_rule_names_a_pinned_tool(gate, checkout):
    with refused("not_found") as caught:
        add(gate, "allow", tool="tools.wirte")
    assert "tools.write" in caught.value.hint


def test_a_prompt_is_matched_before_its_credential_is_masked(gate):
    line = "git push https://me:s3cr3t-Pa55word@example.com/shop.git"

    def prompt():
        asked = gate.alice.request_permission("Bash", tool="Bash", input={"command": line})
        return gate.owner.approval(asked.approval_id)

    waiting = prompt()
    assert (waiting.status, waiting.always) == ("pending", ())
    assert add(gate, "allow", command="git push").settled == ()  # what is stored is not what runs
    assert prompt().status == "approved"
    assert "s3cr3t" not in gate.log_text()


def test_the_digest_counts_each_call_once_and_suggests_no_rule_to_send(gate, checkout):
    for _ in range(2):
        sent = gate.alice.call_tool("tools", "send", {})
        gate.approve(sent)
        assert gate.outcome(sent).executed
    assert gate.owner.digest().suggestions == []
    waiting = gate.alice.call_tool("tools", "write", {})
    add(gate, "allow", tool="tools.write")
    assert gate.outcome(waiting).executed and runs_unasked(gate, "write")
    assert gate.owner.digest().allowed == 2
