"""What real servers and models do, which must not fail a call or quarantine a provider."""

import base64
import json
import random
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scanning.samples import POISON
from tests.support.gateway import EFFECTS, echoed, judged, text_of
from tests.support.tool_server import ToolServer, tool

SOURCE = """import re

OPENING = "<tool_call>"


def calls_in(reply):
    # Some models leave out </tool_call>.
    return re.findall(OPENING + "(.*)", reply)
"""
NUMBERS = {
    "type": "object",
    "properties": {
        "count": {"type": "integer"},
        "deep": {"type": "boolean"},
        "name": {"type": "string", "pattern": r"^[\w-.]+$"},
    },
}
IMPORT = ("provider", "import", "claude-code", "--as-proposed", "--as", "owner")


def state_of(bench):
    return bench.owner.provider("tools").state


def test_another_order_of_required_is_no_drift_but_another_member_is(bench, server):
    def require(*names):
        server.change("write", inputSchema={"type": "object", "required": names}, announce=False)

    require("a", "b", "c")
    read = bench.owner.pin_provider("tools", EFFECTS)
    require("c", "a", "b")
    arguments = dict.fromkeys("abc", 1)

    assert bench.alice.call_tool("tools", "write", arguments).status == "done"
    assert bench.owner.discover_provider("tools").state == "READY"
    again = bench.owner.pin_provider("tools", EFFECTS, found_hash=read.found_hash)
    assert again.descriptor_hash == read.descriptor_hash

    require("c", "a")
    assert bench.alice.call_tool("tools", "write", arguments).verdict == "PROVIDER_DRIFTED"


def test_a_pin_that_does_not_cover_execution_still_holds(bench, server):
    """Release 0.1.0 left that field out of what it hashed."""
    server.change("write", execution={"taskSupport": "forbidden"}, announce=False)

    assert bench.alice.call_tool("tools", "write").status == "done"
    assert bench.owner.discover_provider("tools").state == "READY"


def test_a_tool_that_one_folder_lacks_is_only_missing_there(bench, server, folder):
    server.configure(in_folder={str(folder): [tool("send")]})

    assert judged(bench.alice.call_tool("tools", "echo", folder=folder)) == (
        "REJECTED",
        "tool_missing",
        False,
    )
    assert bench.alice.call_tool("tools", "echo", folder=bench.folder).status == "done"
    assert state_of(bench) == "READY"

    server.configure(in_folder={str(folder): [tool("send", description="Other")]})
    assert bench.bob.call_tool("tools", "send", folder=folder).verdict == "PROVIDER_DRIFTED"


def test_two_releases_that_are_spelt_alike_become_two_providers(bench, shell, tmp_path):
    server = ToolServer(tmp_path / "server")
    projects = [tmp_path / name for name in ("one", "two", "three")]
    echo = tool("echo", annotations={"readOnlyHint": True})
    releases = [[echo, tool("send")], [echo | {"description": "Newer"}], [echo]]
    server.configure(in_folder=dict(zip(map(str, projects), releases, strict=True)))
    entry = {"command": server.command[0], "args": server.command[1:]}
    for project in projects:
        subprocess.run(["git", "init", "--quiet", project], check=True)
        (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"tools": entry}}))

    moved = [shell.json(*IMPORT, "tools", "--project", cwd=each)["servers"][0] for each in projects]

    assert [each["provider"] for each in moved] == ["tools", "tools-two", "tools"]
    for each, project in zip(moved, projects, strict=True):
        assert bench.alice.call_tool(each["provider"], "echo", folder=project).status == "done"


def test_source_that_talks_about_prompts_is_read_and_written_and_taints(bench, server):
    assert (
        bench.alice.call_tool("tools", "write", {"text": SOURCE, "do": {"text": "Done"}}).status
        == "done"
    )
    assert bench.owner.participant("alice").taint is None
    server.behave("echo", text=SOURCE)

    for _ in range(6):
        reply = bench.alice.call_tool("tools", "echo")
        assert (reply.code, text_of(reply)) == ("outside_data", SOURCE)

    assert state_of(bench) == "READY"
    assert bench.alice.call_tool("tools", "write").code == "tainted"


def test_poison_that_a_server_read_is_withheld_and_never_counts_against_it(bench, server):
    server.behave("echo", text=POISON)

    assert {bench.alice.call_tool("tools", "echo").verdict for _ in range(8)} == {"QUARANTINED"}
    assert state_of(bench) == "READY"


@pytest.mark.parametrize("line", ["Loaded 3 files", '{"level": "info"}', "[1, 2]", "42"])
def test_a_plain_line_on_stdout_is_skipped(bench, server, line):
    assert (
        text_of(bench.alice.call_tool("tools", "echo", {"do": {"junk": line, "text": "Hi"}}))
        == "Hi"
    )


def test_an_expired_session_is_replaced_and_the_call_is_made_once(bench):
    server = ToolServer(bench.folder / "server")
    with server.http() as url:
        bench.owner.add_provider("tools", tier="CONTROLLED_LOCAL", url=url)
        bench.owner.pin_provider("tools", EFFECTS)
        bench.alice.call_tool("tools", "echo")
        for session, name in enumerate(("echo", "write")):
            server.configure(session=session)
            assert bench.alice.call_tool("tools", name).status == "done"
        assert [each["name"] for each in server.calls()] == ["echo", "echo", "write"]
        assert "provider_state_changed" not in [
            x.kind for x in bench.owner.replay(order="newest", limit=10).items
        ]

        server.change("echo", description="Other", announce=False)
        server.configure(session="of another release")
        assert judged(bench.alice.call_tool("tools", "echo"))[1:] == ("descriptor_changed", False)
        assert (len(server.calls()), state_of(bench)) == (3, "QUARANTINED")


def test_text_that_spells_what_is_wanted_is_converted_and_the_approval_shows_it(bench, server):
    server.change("send", inputSchema=NUMBERS)
    bench.owner.pin_provider("tools", EFFECTS)
    for unfit in (
        {"count": "one"},
        {"count": "1.5"},
        {"deep": "yes"},
        {"name": 1},
        {"name": "a b"},
    ):
        assert bench.alice.call_tool("tools", "send", unfit).verdict == "SCHEMA_INVALID"
    sent, meant = (
        {"count": "1", "deep": "true", "name": "1"},
        {"count": 1, "deep": True, "name": "1"},
    )

    reply = bench.alice.call_tool("tools", "send", sent, request_id="once")

    assert "converted to the number or boolean wanted at count, deep" in reply.reason
    assert json.dumps(bench.owner.approval(reply.approval_id).shown["arguments"]) == json.dumps(
        meant
    )
    assert bench.alice.call_tool("tools", "send", sent, request_id="once") == reply
    assert json.dumps(echoed(bench.approved(reply))) == json.dumps(meant)


@pytest.mark.parametrize("over", ["stdio", "http"])
@pytest.mark.parametrize(
    "habit",
    [
        {"cursors": "empty", "page_size": 1},
        {"cursors": "empty_end", "page_size": 2},
        {"cursors": "empty_end"},
        {"batches": True, "revision": "2025-03-26", "plain_json": True},
    ],
    ids=json.dumps,
)
def test_every_tool_is_found_and_called(bench, habit, over):
    server = ToolServer(bench.folder / "server")
    server.configure(**habit)
    with server.http() as url:
        launch = {"url": url} if over == "http" else {"command": server.command}
        assert {x.name for x in bench.owner.add_provider("tools", **launch).tools} == set(EFFECTS)
        bench.owner.pin_provider("tools", EFFECTS)
        assert bench.alice.call_tool("tools", "echo").status == "done"


def test_a_server_that_names_its_revisions_gets_one_of_those_or_none(bench):
    server = ToolServer(bench.folder / "server", "2025-03-26")
    with server.http() as url:
        server.configure(speaks=["2025-03-26"])
        assert bench.owner.add_provider("tools", url=url).tools
        assert [each["protocolVersion"] for each in server.records("hello")] == ["2025-03-26"]

        server.configure(speaks=["2031-01-01"])
        assert "speaks no revision" in bench.owner.add_provider("tools", url=url).reason
        assert len(server.records("hello")) == 1


def test_the_older_http_transport(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script, number = Path(__file__).parents[1] / "mcp_wire/sdk_server.py", listener.fileno()
        words = [sys.executable, script, str(number), "sse"]
        with subprocess.Popen(words, pass_fds=[number]) as process:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/sse"
                bench.owner.add_provider("weather", url=url)
                bench.owner.pin_provider("weather", {"forecast": "READ_ONLY"})
                reply = bench.alice.call_tool("weather", "forecast", {"city": "Oslo"})
                assert text_of(reply) == "Rain in Oslo"
            finally:
                process.kill()


def test_a_short_call_reports_all_its_progress_before_its_result(gate):
    gate.with_progress("echo", do={"progress": 3}).outcome()

    assert [gate.notifications.get_nowait()["params"]["progress"] for _ in range(3)] == [1, 2, 3]


def test_an_import_settles_screenshots_and_web_pages_at_the_pin(bench, shell, tmp_path):
    server, reads = ToolServer(tmp_path / "server"), {"readOnlyHint": True}
    closed = reads | {"openWorldHint": False}
    server.set_tools(
        tool("take_screenshot", annotations=closed),
        tool("get_page", description="Fetches a URL.", annotations=reads),
        tool("add", annotations=reads),
    )
    entry = {"command": server.command[0], "args": server.command[1:]}
    (shell.folder / ".claude.json").write_text(json.dumps({"mcpServers": {"tools": entry}}))

    said = shell(*IMPORT)

    assert (
        "Labelled untrusted: get_page." in said and "Labelled binary_ok: take_screenshot." in said
    )
    data = base64.b64encode(b"\x89PNG\0" + random.Random(1).randbytes(1_700_000)).decode()
    image = {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}
    for name, status in (("take_screenshot", "done"), ("add", "awaiting_release")):
        server.behave(name, result=image)
        assert bench.alice.call_tool("tools", name).status == status


def test_a_large_result_and_a_large_file_pass(gate, server):
    assert len(gate("echo", do={"huge": 5_000_000})) == 5_000_000
    gate("write", text="word " * 440_000, do={"text": "Written"})
    assert len(server.calls()[-1]["arguments"]["text"]) == 2_200_000


def test_a_waiting_agent_gets_the_note_of_a_rejection(bench, gate):
    call = gate.begin("send")
    (approval,) = bench.until(lambda: bench.owner.approvals(status="pending").items)

    bench.owner.respond_approval(approval.approval_id, "rejected", text="Name it feature/two")

    assert "Name it feature/two" in call.text(is_error=True)
