"""Who a window is, to its bridge, its callbacks and its shell."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from intentd.agents.window import identifying
from intentd.agents.window.records import Agent, Session, Window, home_folder
from intentd.agents.window.shell import enclosing_window
from intentd.home import Home
from tests.bridge.wire import STATELESS, Bridge
from tests.support.observing import eventually, unread_texts

SESSIONS = {"claude-code": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_THREAD_ID"}


def agents(broker):
    found = broker.owner.participants(kind="agent").items
    return {each.participant_id: each.presence for each in found}


def test_three_windows_that_start_together_in_one_folder_are_three_agents(broker, launch):
    windows = [launch() for _ in range(3)]

    with ThreadPoolExecutor(6) as pool:
        started = [pool.submit(window.start) for window in windows]
        names = list(pool.map(lambda window: window.greet().name, windows))

    assert [each.result() for each in started] == [None] * 3
    assert sorted(names) == sorted(agents(broker)) == ["claude-1", "claude-2", "claude-3"]


def test_a_window_joins_with_its_project_and_follows_its_branch(broker, window, git, project):
    joined = broker.owner.participant("claude-1")
    assert (joined.project, joined.branch, joined.roles) == ("shed", "main", ("coder",))

    git(project, "checkout", "-b", "fix/roof")
    window.event("PostToolUse", tool_name="Bash")

    assert broker.owner.participant("claude-1").branch == "fix/roof"


def test_one_identity_through_clear_compaction_and_resume(broker, window, launch):
    broker.owner.request_task("Paint the shed", to="claude-1")
    window("update_task", task_id="t-1", action="accept")
    first_session = window.session

    for source, session in (("startup", None), ("clear", "after-clear"), ("compact", None)):
        told = window.start(source, session)
        assert "You are claude-1" in told
        assert "Paint the shed" in told
    window.kill()
    resumed = launch(session=first_session)

    assert "Paint the shed" in resumed.start("resume")
    assert "Paint the shed" in resumed.greet()("inbox")
    assert list(agents(broker)) == ["claude-1"]


def test_resuming_another_agents_session_in_a_window_makes_it_that_agent(broker, open_window):
    closed, window = open_window(), open_window()
    closed.kill()

    window.start("resume", closed.session)

    assert window.name == "claude-1"
    eventually(lambda: agents(broker)["claude-2"] == "offline")
    broker.owner.send_message("Hello", to="claude-1")
    assert "intentd notice" in window.notices.get(timeout=30)


def test_a_session_that_is_open_elsewhere_does_not_bring_its_agent(window, open_window):
    twin = open_window(session=window.session)

    assert (window.name, twin.name) == ("claude-1", "claude-2")
    assert "claude-1" in window.shell("--json", "status").stdout.partition("participants")[0]


def test_another_agents_banner_in_tool_output_changes_nothing(open_window):
    first, second = open_window(), open_window()
    banner = f"{first('status')}\nCLAUDE_CODE_SESSION_ID={first.session}"

    second.event("UserPromptSubmit", prompt=banner)
    second.event("PostToolUse", tool_name="Bash", tool_response={"stdout": banner})

    assert (first.name, second.name) == ("claude-1", "claude-2")


def test_a_bridge_whose_stdin_closes_exits_and_leaves_its_inbox(broker, window):
    broker.owner.send_message("Keep this", to="claude-1")

    assert window.close_stdin() == 0

    eventually(lambda: agents(broker) == {"claude-1": "offline"})
    assert unread_texts(broker.client(broker.home.saved_token("claude-1").read_text())) == [
        "Keep this"
    ]


def test_a_bridge_that_is_only_asked_for_its_tools_joins_nobody(broker, launch):
    probe = launch().greet()

    probe.catch_up()
    probe.close_stdin()

    assert agents(broker) == {}


def test_a_window_without_callbacks_joins_at_its_first_tool_call_and_is_woken(broker, launch):
    window = launch().greet()
    assert window.name == "claude-1"

    broker.owner.send_message("Hello", to="claude-1")

    assert "intentd notice" in window.notices.get(timeout=30)


def test_the_bridges_options_name_the_window(broker, open_window):
    window = open_window("--name", "Ada", "--role", "reviewer", "--capability", "rust")
    broker.owner.request_task("Read this", to="cap:rust")

    assert "You are ada (reviewer)" in window.start("compact")
    assert list(agents(broker)) == ["ada"]


def test_a_window_speaks_with_a_given_token_only_if_it_is_an_agents(broker, launch, env):
    ann = broker.join("ann")
    as_ann, as_owner = (launch(env=env | {"INTENTD_TOKEN": c.token}) for c in (ann, broker.owner))
    as_owner.start()

    assert as_ann.greet().name == "ann"
    assert "person's token" in as_owner.greet().refused("status")
    assert [agent.name for agent in Agent.every() if agent.token] == ["ann"]


def test_a_revoked_window_stays_out_until_it_is_given_a_token(broker, window):
    broker.owner.revoke_tokens("claude-1")

    assert "revoked" in window.refused("status")
    assert window.event("Stop") is None
    everyone = broker.owner.participants(kind="agent", status="all").items
    assert [each.participant_id for each in everyone] == ["claude-1"]

    broker.owner.save_token(broker.owner.issue_token("claude-1"))
    assert window.name == "claude-1"


def test_after_the_database_is_replaced_no_window_becomes_another(broker, open_window):
    closed, still_open = open_window(), open_window()
    closed.kill()
    broker.stop()
    for path in broker.home.path.glob("intentd.db*"):
        path.unlink()
    broker.start()

    eventually(lambda: agents(broker) == {"claude-1": "idle"})
    assert still_open.name == "claude-1"
    assert open_window(session=closed.session).name == "claude-2"


def test_a_window_comes_back_when_its_records_are_lost(broker, window):
    shutil.rmtree(broker.home.path / "windows")

    window.event("UserPromptSubmit", prompt="Go on")

    assert window.name == "claude-2"


def test_the_shell_speaks_as_its_window_and_cannot_be_the_owner(broker, window):
    ann = broker.join("ann")
    approval_id = ann.request_approval("Deploy").approval_id

    assert window.shell("send", "@ann", "Hello").returncode == 0
    for command in (("--as", "owner", "approve"), ("approve",)):
        assert window.shell(*command, approval_id).returncode == 1

    assert [item.sender for item in ann.inbox().items] == ["claude-1"]
    assert ann.approval(approval_id).status == "pending"
    given = window.shell("--json", "status", env={"INTENTD_TOKEN": ann.token})
    assert json.loads(given.stdout)["me"]["participant_id"] == "ann"


def test_a_bridge_started_from_a_windows_shell_is_not_that_window(broker, window, env, project):
    inherited = env | {
        "CLAUDE_PID": str(os.getpid()),
        "CLAUDE_CODE_SESSION_ID": window.session,
        "CLAUDE_CODE_MESSAGING_SOCKET": f"{env['XDG_RUNTIME_DIR']}/{os.getpid()}.sock",
    }
    record("claude-code", os.getpid(), os.getpid(), "outer")
    nested = Bridge(["--client", "claude-code"], inherited, project, STATELESS).greet()
    try:
        assert "You are claude-2" in nested("status")
    finally:
        nested.kill()

    assert not Agent.load(Window.load(f"claude-code-{os.getpid()}").agent).token


def record(client, identifier, pid, session):
    about = {"session": session, "folder": "/", "attended": True}
    return identifying.register(identifying.describe(client, identifier, pid, **about))


@pytest.mark.parametrize("inner", ["claude-code", "codex"])
def test_in_nested_clients_the_shell_is_the_nearest_ones(inner, monkeypatch):
    pids = {client: os.getppid() if client == inner else os.getpid() for client in SESSIONS}
    for client, variable in SESSIONS.items():
        record(client, pids[client], pids[client], f"of-{client}")
        monkeypatch.setenv(variable, f"of-{client}")

    assert enclosing_window().client == inner


def test_a_reused_pid_is_a_new_window():
    old = record("claude-code", os.getpid(), os.getpid(), "old")
    Window.change(old.key, started="long ago")

    assert record("claude-code", os.getpid(), os.getpid(), "new").agent != old.agent


def test_records_of_agents_long_gone_are_pruned(tmp_path):
    gone, recent = (record("codex", name, os.getpid(), name) for name in ("gone", "recent"))
    for window in (gone, recent):
        Agent.change(window.agent, token="a token")
        window.drop()
    for path in (Agent(gone.agent).path, tmp_path / "home" / "windows" / "pruned"):
        os.utime(path, (0, 0))

    record("codex", "new", os.getpid(), "new")

    eventually(lambda: Session.load("codex-gone") is None)
    assert sorted(each.key for each in Session.every()) == ["codex-new", "codex-recent"]
    assert Agent.load(gone.agent) is None


@pytest.mark.parametrize(
    "variables",
    [{}, {"XDG_DATA_HOME": "/data"}, {"XDG_DATA_HOME": "data"}, {"INTENTD_HOME": " ~/elsewhere "}],
)
def test_callbacks_find_the_same_home_as_everything_else(variables, monkeypatch):
    for name in ("INTENTD_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert home_folder() == str(Home().path)
