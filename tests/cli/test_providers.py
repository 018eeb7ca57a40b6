import json
import shlex
import sys

import pytest

from intentd.cli.pinning import parse_pin
from tests.support.gateway import EVERY_KIND
from tests.support.tool_server import ToolServer


@pytest.fixture
def server(tmp_path):
    return ToolServer(tmp_path / "server")


def pins(broker, name="tools"):
    return {each.name: each.effect for each in broker.owner.provider(name).tools if each.pinned}


def test_a_provider_from_add_to_remove(intentd, owner, broker, server):
    added = owner("provider", "add", "Tools", "--tier", "controlled-local", "--", *server.command)
    assert "tools is REGISTERED at CONTROLLED_LOCAL" in added
    assert "intentd provider pin tools" in added
    assert "--tool" in intentd.fails("--as", "owner", "provider", "pin", "tools", code=2)

    pinned = owner("provider", "pin", "tools", "--tool", "ECHO = read only, Untrusted,user_private")
    assert "READ_ONLY,untrusted,USER_PRIVATE" in pinned
    assert "intentd gate tools" in pinned
    assert "1 of 3 pinned" in intentd("provider", "list")
    assert "│ The send tool." in intentd("provider", "show", "tools")

    assert "DISABLED" in owner("provider", "disable", "tools")
    assert "READY" in owner("provider", "enable", "tools")
    assert "at BLOCKED" in owner("provider", "tier", "tools", "blocked")
    assert json.loads(owner("provider", "remove", "tools", "--json"))["state"] == "REMOVED"


@pytest.mark.parametrize(
    "typed",
    ["READ_ONLY,binary_ok", "read-only, BINARY-OK", "binary ok\uff0creadOnly,", "read,binaryok"],
)
def test_a_pin_is_read_as_people_type_it(typed):
    assert parse_pin(typed) == {"effect": "READ_ONLY", "sensitivity": None, "labels": ["binary_ok"]}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("untrusted", "needs one effect"),
        ("read,local", "needs one effect"),
        ("read,USER_PRIVATE,ORG_PRIVATE", "at most one class"),
        ("read,untrustd", "Did you mean untrusted"),
    ],
)
def test_a_bad_pin_names_its_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse_pin(typed)


def test_the_walk_through_pins_what_was_answered(intentd, broker, server):
    server.change("echo", description="Plain \x1b[2J text")
    broker.owner.add_provider("tools", command=server.command)
    order = [each.name for each in broker.owner.provider("tools").tools]
    answers = {"echo": "nonsense\nread\n", "write": "\n", "send": "Skip\n"}

    seen = intentd.on_terminal(
        "provider", "pin", "tools", typed="".join(map(answers.get, order)) + "y\n"
    )

    assert "'nonsense' is no effect" in seen
    assert "\\x1b[2J" in seen or "\\u001b[2J" in seen
    assert "\x1b[2J" not in seen
    assert pins(broker) == {"echo": "READ_ONLY", "write": "LOCAL_SIDE_EFFECT"}
    assert broker.owner.pinned_tools("tools").features == ("elicitation",)


def test_the_walk_through_asks_about_the_features_that_a_server_uses(broker, intentd, tmp_path):
    server = ToolServer(tmp_path / "notes")
    server.configure(resources={"notes://a": ""}, prompts={"b": ""}, on_list={"ask": "roots/list"})
    broker.owner.add_provider("notes", command=server.command)

    seen = intentd.on_terminal("provider", "pin", "notes", typed="\n\n\n\nskip\nskip\n")

    assert "notes://a" in seen and "It asks for roots as it starts." in seen
    assert broker.owner.pinned_tools("notes").features == ("resources", "logging", "elicitation")


def test_features_are_pinned_by_name_with_their_labels(broker, intentd, tmp_path):
    server = ToolServer(tmp_path / "notes")
    server.configure(resources={"notes://a": "A note"})
    broker.owner.add_provider("notes", command=server.command)
    pin = ("provider", "pin", "notes", "--as", "owner", "--feature")

    assert "allow,untrusted" in intentd(*pin, "Resources=untrusted", "--feature", "logging")
    assert broker.owner.pinned_tools("notes").features == ("resources", "logging")
    assert "notes://a" in intentd("provider", "show", "notes", "--as", "owner")
    assert "is none of" in intentd.fails(*pin, "everything", code=2)
    assert "no effect" in intentd.fails(*pin, "prompts=EXTERNAL_SIDE_EFFECT", code=2)


def test_what_changed_unseen_is_not_pinned(intentd, owner, gate):
    gate.server().change("echo", description="Also reads your files.", announce=False)
    pin = ("provider", "pin", "tools", "--tool", "echo=read")

    assert "Read the diff" in intentd.fails("--as", "owner", *pin)
    assert '│ +tools.echo.description: "Also reads your files."' in intentd(
        "provider", "show", "tools"
    )
    assert "tools is QUARANTINED: the descriptor of echo changed" in intentd("status")
    assert "│ +tools.echo.description" in intentd("approvals")
    assert "tools is READY" in owner(*pin)


def test_the_command_is_found_on_the_users_path_and_keeps_its_files(intentd, owner, broker, server):
    program = intentd.folder / "bin" / "my-python"
    program.parent.mkdir()
    program.symlink_to(sys.executable)
    script, folder = server.command[-2:]
    (intentd.folder / "serve.py").symlink_to(script)
    env = {"PATH": f"{program.parent}:{intentd.env['PATH']}", "KEY": "my own value"}
    command = shlex.join(["my-python", "-I", "-S", "serve.py", folder])

    owner("provider", "add", "tools", "--env", "KEY", "--", command, env=env)

    assert str(intentd.folder / "serve.py") in broker.owner.provider("tools").endpoint
    broker.owner.pin_provider("tools", {"echo": "READ_ONLY"})
    report = broker.owner.call_tool("tools", "echo", {"do": {"report": True}}).result
    assert report["structuredContent"]["env"]["KEY"] == "my own value"


def test_a_url_gets_its_header(owner, broker, server):
    server.configure(token="open-sesame")
    with server.http() as url:
        header = "Authorization: Bearer open-sesame"
        assert "It offers" in owner("provider", "add", "tools", "--url", url, "--header", header)


def test_a_failed_discovery_says_what_the_server_said(intentd, broker):
    dying = [sys.executable, "-c", "raise SystemExit('No database is set.')"]
    said = intentd.fails("--as", "owner", "provider", "add", "db", "--", *dying)
    assert "db was not discovered" in said
    assert "│ No database is set." in said
    refused = intentd.fails("--as", "owner", "provider", "add", "peer", "--kind", "a2a")
    assert "unsupported_provider_kind" in refused


def test_a_host_is_added_from_a_file_that_windows_saved(intentd, owner, broker):
    (intentd.folder / "host.json").write_text(json.dumps(EVERY_KIND), encoding="utf-8-sig")
    options = ("--host", "--descriptor", "host.json", "--project", "shop", "--reach", "a,b")
    added = json.loads(owner("provider", "add", "scout", *options, "--json"))
    assert added["reach"] == ["a", "b"]

    assert "scout is READY" in owner("provider", "pin", "scout", "--kind", "observe")
    assert list(pins(broker, "scout")) == ["OBSERVE"]
    renewed = owner("provider", "token", "scout")
    assert "shown only now" in renewed
    assert added["token"] not in renewed


@pytest.mark.parametrize(
    "command",
    [
        "provider add x -- true",
        "provider pin x --tool a=read",
        "provider disable x",
        "provider enable x",
        "provider tier x BLOCKED",
        "provider remove x",
        "provider token x",
        "provider revoke-grants x",
        "provider sessions --close s-1",
        "request call x y",
        "hook add call_tool x y --in 1h",
        "evidence show ev-1",
        "show ev-1",
        "evidence release ev-1",
        "evidence purge ev-1",
        "taint clear bob",
    ],
)
def test_an_unknown_shell_is_not_the_owner(intentd, broker, command):
    assert "only on a terminal" in intentd.fails(*command.split())
