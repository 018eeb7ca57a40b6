"""The bridge, callbacks and wake-up in a second home, against a real broker with TLS."""

import tempfile

import pytest

from intentd.protocol.windows import NOTICE_PREFIX
from tests.agents.harness.claude_code import ClaudeCode
from tests.agents.harness.team import NOTICE, Team, doing
from tests.agents.harness.workspace import Workspace
from tests.agents.window.stand_in import StandIn
from tests.support.observing import eventually


@pytest.fixture
def open_window(laptop):
    def open_window(*arguments):
        env = laptop.env | {"XDG_RUNTIME_DIR": sockets, "INTENTD_PROJECT": "app"}
        opened.append(StandIn(env, laptop.folder, arguments))
        opened[-1].start()
        return opened[-1].greet()

    opened = []
    # Not tmp_path, which is too long for a Unix socket.
    with tempfile.TemporaryDirectory() as sockets:
        yield open_window
        for window in opened:
            window.kill()
    assert not (laptop.home / "windows" / "callback-error.txt").exists()


def test_a_window_on_another_machine_joins_is_woken_and_is_cut_off(server, laptop, open_window):
    server.log_in(laptop.home, "dana", projects=["app"]).close()
    window, name = open_window(), "dana.claude-1"
    assert window.name == name
    eventually(lambda: server.owner.participant(name).presence == "idle")

    server.owner.send_message("Paint the shed", to=name)
    assert window.notices.get(timeout=60).startswith(NOTICE_PREFIX)
    assert "Paint the shed" in window("inbox")
    assert window.event("Stop") is None
    assert server.owner.inbox(participant=name).items == []

    server.owner.reserve_paths(["docs/**"], project="app")
    assert "owner has reserved it" in window.edit(laptop.folder / "docs" / "plan.md")
    window.event("Stop")
    assert window.shell("send", "@owner", "Done").returncode == 0
    assert server.owner.inbox().items[-1].sender == name
    for command in (["--as", "dana", "away"], ["logout"]):
        assert "agent's window" in window.shell(*command).stderr

    server.stop()
    server.start()
    server.owner.send_message("After a restart", to=name)
    assert window.notices.get(timeout=60).startswith(NOTICE_PREFIX)

    server.owner.revoke_tokens("dana")
    assert "revoked" in window.shell("inbox").stderr


def test_a_named_window_comes_back_as_itself(server, laptop, open_window):
    server.log_in(laptop.home, "dana").close()
    first = open_window("--name", "scout")
    assert first.name == "dana.scout"
    first.kill()
    assert open_window("--name", "scout").name == "dana.scout"


@pytest.mark.programs
def test_a_real_claude_code_window_is_woken_over_tls_and_does_the_task(server):
    workspace = Workspace()
    team = Team(workspace)
    try:
        code = server.owner.invite("dana", projects=["project"]).code
        team.run("login", server.url, "--code", code, "--ca", server.files.authority)
        team._owner = server.owner
        member = team.open(ClaudeCode(workspace), "dana.claude-1")
        last = member.cues.cue(*doing("t-1"))

        server.owner.request_task("Paint the shed", to=member.name)
        member.finish(last)

        assert NOTICE in member.requests[0].user_text
        assert server.owner.task("t-1").status == "submitted"
        assert not team.home.server_log.exists()
    finally:
        team.close()
        workspace.close()
