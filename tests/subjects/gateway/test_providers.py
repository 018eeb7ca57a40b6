"""Adding, discovering, pinning, changing and removing providers."""

import pytest

from intentd.client import Refusal
from tests.scanning import samples
from tests.support.gateway import EVERY_KIND, echoed, judged
from tests.support.refusals import refused
from tests.support.tool_server import ToolServer, tool

READ = {"echo": "READ_ONLY"}
# No scanner would know these by sight.
PLAIN_SECRETS = [f"open-sesame-{word}" for word in ("one", "two", "three")]


@pytest.fixture
def server(tmp_path):
    return ToolServer(tmp_path / "server")


def test_a_provider_takes_calls_only_while_it_is_pinned_and_in_service(gate, server):
    owner = gate.owner

    def call():
        return judged(gate.alice.call_tool("git", "echo"))

    added = owner.add_provider("Git", command=server.command)
    assert (added.state, added.tier, added.token) == ("REGISTERED", "USER_ADDED_REVIEWED", None)
    assert {each.name: each.proposed_effect for each in added.tools} == {
        "echo": "READ_ONLY",
        "write": "LOCAL_SIDE_EFFECT",
        "send": "EXTERNAL_SIDE_EFFECT",
    }
    assert gate.alice.provider("git").tools == []
    assert call() == ("POLICY_BLOCKED", "provider_not_ready", False)

    assert owner.pin_provider("git", READ).state == "READY"
    first = gate.alice.call_tool("git", "echo")
    assert first.executed
    with refused("name_taken"):
        owner.add_provider("git", command=server.command)

    assert owner.change_provider("git", enabled=False).state == "DISABLED"
    assert owner.session(first.session_id).state == "CLOSED"
    assert call() == ("POLICY_BLOCKED", "provider_not_ready", False)
    assert owner.change_provider("git", enabled=True, tier="BLOCKED").state == "READY"
    assert call() == ("POLICY_BLOCKED", "provider_blocked", False)
    owner.change_provider("git", tier="ORG_MANAGED")
    assert call() == ("ACCEPTED_OBSERVATION", "accepted", True)

    assert owner.remove_provider("git").state == "REMOVED"
    assert call() == ("POLICY_BLOCKED", "provider_not_ready", False)
    assert owner.providers().items == []
    assert not gate.broker.home.launch_file("git").exists()
    with refused("wrong_state"):
        owner.pin_provider("git", READ)
    assert owner.add_provider("git", command=server.command).descriptor_hash is None
    assert len(server.calls()) == 2


def test_only_the_owner_manages_providers(gate):
    server = gate.server()
    gate.host()
    carol = gate.broker.join("carol", "approver", kind="human")
    for other in (gate.alice, carol):
        for manage, arguments, options in [
            (other.add_provider, ["new"], {"command": server.command}),
            (other.discover_provider, ["tools"], {}),
            (other.pin_provider, ["tools", READ], {}),
            (other.change_provider, ["tools"], {"enabled": False}),
            (other.remove_provider, ["tools"], {}),
            (other.revoke_grants, ["tools"], {}),
            (other.issue_host_token, ["scout"], {}),
            (other.clear_taint, ["alice"], {}),
        ]:
            with refused("not_permitted"):
                manage(*arguments, **options)
        assert other.provider("tools").endpoint is None


def test_a_provider_that_makes_no_sense_is_refused_and_not_kept(gate, server):
    with refused("unsupported_provider_kind"):
        gate.owner.add_provider("peer", kind="a2a", command=server.command)
    for options in [
        {},
        {"command": server.command, "url": "file:///x"},
        {"url": "file:///x"},
        {"kind": "host"},
        {"kind": "host", "project": "shop", "descriptor": {"kinds": {"RULE": {}}}},
        {"kind": "host", "project": "shop", "descriptor": {"kinds": {"QUERY": {"type": 7}}}},
    ]:
        with refused("invalid_intent"):
            gate.owner.add_provider("peer", **options)
    assert gate.owner.providers().items == []
    assert server.records("start") == []


def test_a_blocked_provider_is_never_started(gate, server):
    gate.owner.add_provider("tools", tier="BLOCKED", command=server.command)
    with refused("wrong_state"):
        gate.owner.pin_provider("tools", READ)
    assert server.records("start") == []


def test_a_failed_discovery_says_why_and_can_be_mended(gate, server):
    missing = gate.owner.add_provider("tools", command=[str(gate.folder / "mistyped")])
    assert (missing.state, missing.found_hash) == ("REGISTERED", None)
    assert missing.reason

    server.configure(on_start={"stderr": "No module named git", "crash": 3})
    crashed = gate.owner.add_provider("tools", command=server.command)
    assert (crashed.state, crashed.said) == ("REGISTERED", "No module named git")
    assert "exit code 3" in crashed.reason
    with refused("provider_unavailable"):
        gate.owner.pin_provider("tools", READ)

    server.configure(on_start={})
    mended = gate.owner.discover_provider("tools")
    assert (len(mended.tools), mended.reason, mended.said) == (3, None, None)


def test_tools_come_in_three_pages_and_a_repeated_cursor_stops_discovery(gate, server):
    server.configure(page_size=1)
    assert len(gate.owner.add_provider("tools", command=server.command).tools) == 3

    server.configure(cursors="repeating")
    with refused("provider_unavailable") as caught:
        gate.owner.discover_provider("tools")
    assert caught.value.extra["cause"] == "discovery_failed"
    assert "repeats a cursor" in gate.owner.provider("tools").reason


def test_only_pinned_tools_are_shown_or_called_and_a_new_one_stays_hidden(gate, server):
    server.set_tools(tool("echo", unhashed="Dropped"), tool("write"))
    gate.owner.add_provider("tools", command=server.command)
    with refused("invalid_intent") as caught:
        gate.owner.pin_provider("tools", {"ecko": "READ_ONLY"})
    assert "`echo`" in caught.value.hint
    pinned = gate.owner.pin_provider("tools", {"echo": "LOCAL_SIDE_EFFECT"})
    gate.owner.change_provider("tools", tier="CONTROLLED_LOCAL")

    server.set_tools(tool("new", description=samples.POISON), tool("echo"))
    for name in ("write", "new"):
        reply = gate.alice.call_tool("tools", name)
        assert judged(reply) == ("POLICY_BLOCKED", "tool_not_allowed", False)
    assert gate.alice.call_tool("tools", "echo").executed
    shown = gate.alice.provider("tools")
    assert (shown.state, shown.descriptor_hash) == ("READY", pinned.descriptor_hash)
    assert [each.name for each in shown.tools] == ["echo"]
    assert "Dropped" not in repr(shown)
    assert [call["name"] for call in server.calls()] == ["echo"]


def test_suspect_descriptors_are_pinned_only_on_purpose(gate, server):
    server.change("send", description=samples.POISON)
    added = gate.owner.add_provider("tools", command=server.command)
    assert [each.name for each in added.tools if each.warnings] == ["send"]
    assert gate.owner.pin_provider("tools", READ).state == "READY"
    with refused("descriptor_suspect"):
        gate.owner.pin_provider("tools", {"send": "READ_ONLY"})
    assert gate.owner.pin_provider("tools", {"send": "READ_ONLY"}, accept_warnings=True).tools

    server.configure(instructions=samples.POISON)
    with refused("descriptor_suspect"):
        gate.owner.pin_provider("tools", READ)
    with refused("descriptor_changed"):
        gate.owner.pin_provider("tools", READ, found_hash=added.found_hash, accept_warnings=True)


def test_credentials_in_a_command_its_environment_or_its_stderr_stay_out_of_the_log(gate, server):
    in_flag, in_env, in_url = PLAIN_SECRETS
    token = samples.github_token()
    failing = 'echo "cannot start: $0 $* $KEY $OTHER" >&2; exit 1'
    command = ["sh", "-c", failing, "--api-key", in_flag, f"postgres://me:{in_url}@db/shop"]

    added = gate.owner.add_provider("db", command=command, env={"KEY": in_env})
    server.configure(on_start={"stderr": f"bad token {token}", "crash": 1})
    other = gate.owner.add_provider("other", command=server.command)

    assert added.said.startswith("cannot start: --api-key [redacted] postgres://me:[redacted]@db")
    assert other.said.startswith("bad token")
    logged = gate.log_text()
    assert "cannot start" in logged
    assert [each for each in (*PLAIN_SECRETS, token) if each in logged] == []
    assert gate.broker.home.launch_file("db").stat().st_mode & 0o077 == 0


def test_credentials_in_a_url_or_a_header_are_used_and_stay_out_of_the_log(gate, server):
    in_header, in_query, _ = PLAIN_SECRETS
    server.configure(token=in_header)
    with server.http() as url:
        headers = {"Authorization": f"Bearer {in_header}"}
        gate.owner.add_provider("web", url=f"{url}?k={in_query}", headers=headers)
        gate.owner.pin_provider("web", READ)
        assert echoed(gate.alice.call_tool("web", "echo", {"n": 1})) == {"n": 1}
        server.configure(token="another")
        assert gate.alice.call_tool("web", "echo").verdict == "REJECTED"
        seen = gate.log_text() + repr(gate.alice.provider("web"))
    assert in_header not in seen
    assert in_query not in seen


def test_a_host_may_declare_itself_later_and_is_let_in_by_the_pin(gate):
    added = gate.owner.add_provider("scout", kind="host", project="shop")
    host = gate.host_client(added.token)
    with refused("wrong_state"):
        gate.owner.pin_provider("scout")
    with refused("provider_unavailable"):
        host.open_session(EVERY_KIND)

    gate.owner.pin_provider("scout", kinds=["QUERY"])
    session = host.open_session(EVERY_KIND)

    assert session.send("QUERY", {"query": "tasks"}).executed
    unpinned = session.send("OBSERVE", {"text": "Hi"})
    assert judged(unpinned) == ("POLICY_BLOCKED", "kind_not_allowed", False)
    with pytest.raises(Refusal, match="is a host"):
        gate.alice.call_tool("scout", "QUERY")


def test_commands_count_towards_the_rate_limit_but_stopping_does_not(start_gateway):
    gate = start_gateway("[limits]\nintents_per_second = 0.001\nintents_burst = 20")
    gate.server()
    asked = gate.alice.call_tool("tools", "send")

    with refused("rate_limited"):
        for _ in range(20):
            gate.owner.revoke_grants("tools")

    assert gate.owner.cancel_request(asked.request_id).status == "declined"
    assert gate.owner.close_session(asked.session_id).state == "CLOSED"
