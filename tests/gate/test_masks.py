"""A mask that intentd put into a result never reaches a tool, on any road."""

import base64
import os
from pathlib import Path
from urllib.parse import quote

import pytest

from intentd.client import Refusal
from tests.support.programs import program

MASK = "[redacted: credential]"
CONFIG = f"port: 8081\npassword: {MASK}\n"


@pytest.mark.programs
def test_a_masked_config_is_not_written_back_under_a_grant(bench, folder, open_gate):
    path = f"{Path(program('node')).parent}{os.pathsep}{os.environ['PATH']}"
    command = [str(program("mcp-server-filesystem")), "."]
    bench.owner.add_provider("files", command=command, env={"PATH": path}, folder=folder)
    pins = {"read_text_file": "READ_ONLY", "write_file": "LOCAL_SIDE_EFFECT"}
    bench.owner.pin_provider("files", pins, accept_warnings=True)
    config = folder / "app.env"
    config.write_text(before := "PORT=8080\nDB_PASSWORD=hT7qLw92mZx4\n")
    gate = open_gate("files")
    granted = gate.begin("write_file", path="other.txt", content="Hi")
    bench.until(lambda: bench.owner.approvals().items)
    bench.owner.respond_approval("a-1", "approved", grant="project")
    granted.text()
    read = gate.begin("read_text_file", path="app.env").outcome()["content"][0]["text"]

    text = gate.refused("write_file", path="app.env", content=read.replace("8080", "8081"))

    assert f"its arguments hold {MASK}" in text
    assert "executed: false" in text
    assert config.read_text() == before
    edit = {"path": "notes.md", "content": "Names were redacted. See [redacted] and REDACTED."}
    assert gate("write_file", **edit)


@pytest.mark.parametrize(
    "arguments",
    [
        {"edits": [{"newText": CONFIG}]},
        {MASK: 1},
        {"card": "[redacted: regulated data]"},
        {"content": base64.b64encode(CONFIG.encode()).decode()},
        {"url": f"https://db.example/?key={quote(MASK)}"},
    ],
)
def test_a_mask_is_found_wherever_it_is(bench, server, arguments):
    reply = bench.alice.call_tool("tools", "write", arguments)

    assert (reply.code, reply.executed) == ("mask_in_arguments", False)
    assert server.calls() == []


def test_nobody_is_asked_to_approve_it_and_nobody_is_blamed(bench, server, shell):
    session = bench.host().open_session()
    wanted = {"provider": "tools", "tool": "send", "arguments": {"text": CONFIG}}

    codes = {session.send("SUGGEST_TOOL_REQUEST", wanted).code for _ in range(6)}
    typed = shell("request", "call", "tools", "send", f"text={CONFIG}", "--as", "owner", code=1)

    assert codes == {"mask_in_arguments"}
    assert "the tool would get the mask" in typed
    assert bench.owner.approvals().items == []
    assert {each.state for each in bench.owner.providers().items} == {"READY"}
    assert session.send("OBSERVE", {"text": f"The file says {MASK}."}).status == "done"


def test_a_hook_with_a_mask_is_rejected_when_it_is_scheduled(bench, server):
    params = {"provider": "tools", "tool": "write", "arguments": {"text": CONFIG}}

    with pytest.raises(Refusal, match="the tool would get the mask"):
        bench.alice.schedule_hook("call_tool", params, {"after_seconds": 60})
