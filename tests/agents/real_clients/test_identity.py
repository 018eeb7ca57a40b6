"""A window is one agent, to its bridge, its callbacks and its shell."""

import re
import threading

from tests.agents.harness.conversation import PATIENCE_SECONDS
from tests.agents.harness.steps import Shell
from tests.agents.harness.team import (
    CODEX_AWAITS_BRIDGE,
    INTENTD,
    NOTICE,
    Cues,
    Member,
    doing,
    tool,
)

CLEAR = {"claude": "/clear", "codex": "/clear", "opencode": "/new"}
CATCH_UP = "Where you stand in intentd"


def who_it_is(member):
    """Asks the bridge. Returns the first request of that turn."""
    first, answered = member.turn(tool("status"))
    assert f"You are {member.name} (coder) in project project" in answered.result
    return first


def test_one_identity_through_clear_compaction_and_resume(team, client):
    member = team.open(client, f"{client.program}-1")
    assert team.owner.participant(member.name).branch == "main"
    assert CATCH_UP not in who_it_is(member).text
    last = member.cues.cue(*doing("t-1")[:2])
    team.owner.request_task("Paint the shed", to=member.name)
    member.finish(last)

    member.window.submit(CLEAR[client.program])
    member.window.wait_until(lambda screen: last.text not in screen, "an empty screen")
    member.window.wait_for_text(client.ready_text)
    cleared = who_it_is(member)
    assert last.text not in cleared.text
    assert CATCH_UP in cleared.text
    assert "Paint the shed" in cleared.text

    member.window.submit("/compact")
    member.window.wait_until(lambda screen: re.search("[Cc]ompact(ed|ion)", screen), "compaction")
    member.window.wait_until_idle()
    assert CATCH_UP in who_it_is(member).new_text

    session = team.session_of(member.name)
    member.close()
    team.owner.send_message("While you were out", to=member.name)
    member = team.open(client, member.name, resume=session, cued=[tool("inbox")])
    read = member.window.conversation.wait_for_request("While you were out")
    assert "While you were out" in read.result
    assert team.owner.task("t-1").assignees == (member.name,)
    assert list(team.agents()) == [member.name]


def test_a_prompt_typed_while_opencode_compacts_has_the_catch_up(team, either, monkeypatch):
    member = team.open(either, "opencode-1")
    last = member.cues.cue(*doing("t-1")[:2])
    team.owner.request_task("Paint the shed", to=member.name)
    member.finish(last)
    is_summing_up, has_typed, answer = threading.Event(), threading.Event(), either._answer

    def slowly(*arguments):
        is_summing_up.set()
        has_typed.wait(PATIENCE_SECONDS)
        return answer(*arguments)

    monkeypatch.setattr(either, "_answer", slowly)
    member.window.submit("/compact")
    assert is_summing_up.wait(PATIENCE_SECONDS)
    before = len(member.requests)

    last = member.begin()
    team.await_presence(member.name, "online")
    has_typed.set()
    member.finish(last)

    assert CATCH_UP in member.requests[before].new_text


def test_the_shell_speaks_as_the_agent(team, client):
    if client.program == "codex":  # its sandbox forbids connecting
        allow = 'sandbox_mode = "danger-full-access"\n'
        client.config_file.write_text(allow + client.config_file.read_text())
    member = team.open(client, f"{client.program}-1", **client.without_prompts)

    *_, refused = member.turn(
        Shell(f"{INTENTD} send @owner 'From the shell'"), Shell(f"{INTENTD} --as owner who")
    )

    [note] = team.owner.inbox().items
    assert (note.sender, note.body["text"]) == (member.name, "From the shell")
    assert "not_permitted" in refused.result


def test_opencode_continues_as_the_same_agent(team, either):
    member = team.open(either, "opencode-1")
    who_it_is(member)
    member.close()

    member = team.open(either, "opencode-1", arguments=["--continue"])

    who_it_is(member)
    assert list(team.agents()) == ["opencode-1"]


def test_two_codex_windows_keep_two_identities(team, codex):
    first, second = team.open(codex, "codex-1"), team.open(codex, "codex-2")

    for member, task_id in ((second, "t-1"), (first, "t-2")):
        last = member.cues.cue(*doing(task_id))
        team.owner.request_task("Paint the shed", to=member.name)
        member.finish(last)
        assert team.owner.task(task_id).submissions[0].sender == member.name
    assert len(first.requests) == len(second.requests) == 4

    # After /clear the notice goes to the thread on the screen, which was never prompted.
    before = team.session_of(second.name)
    second.window.submit("/clear")
    team.until(lambda: team.session_of(second.name) != before)
    last = second.cues.cue(tool("inbox"))
    team.owner.send_message("After the clear", to=second.name)
    second.finish(last)
    assert "After the clear" in second.requests[-1].result

    # The daemon keeps a closed window's thread for a minute, and must be given no turn for it.
    first.close()
    team.owner.send_message("Nobody is there", to=first.name)
    who_it_is(second)
    assert len(first.requests) == 4
    assert len(team.owner.inbox(participant=first.name).items) == 1
    assert team.agents() == {"codex-1": "offline", "codex-2": "idle"}


def test_a_codex_window_without_the_daemon_is_woken_and_relays_only_while_away(team, codex):
    team.open(codex, "codex-1").close()  # to trust the callbacks
    cues, project = Cues(), team.workspace.project
    member = Member(
        team, "codex-2", codex.open(cues, arguments=["--no-daemon", *CODEX_AWAITS_BRIDGE]), cues
    )
    who_it_is(member)

    last = cues.cue(tool("inbox"))
    team.owner.send_message("Knock knock", to=member.name)
    member.finish(last)
    assert NOTICE in member.requests[-2].user_text

    last = member.begin(Shell("touch present", escalate=True))
    member.window.wait_for_text("Would you like to")
    assert team.owner.approvals().items == []
    member.window.answer("Would you like to", "Enter")
    member.finish(last)

    team.owner.set_away()
    last = member.begin(Shell("touch away", escalate=True))
    team.run("--as", "owner", "approve", team.pending_approval().approval_id)
    member.finish(last)
    assert (project / "away").exists()

    member.begin(Shell("touch back", escalate=True))
    team.pending_approval()
    team.owner.set_away(False)
    member.window.wait_for_text("Would you like to")
    assert not (project / "back").exists()


def test_codex_windows_in_two_repositories_are_in_two_projects(team, codex):
    team.open(codex, "codex-1")
    other = team.workspace.root / "barn"
    team.workspace.run("git", "init", "--quiet", other)
    with codex.config_file.open("a") as config:
        config.write(f'\n[projects."{other}"]\ntrust_level = "trusted"\n')

    member = team.open(codex, "codex-2", arguments=["--cd", str(other)])
    member.turn(tool("paths", action="reserve", paths=[f"{other}/roof.py"]))

    [held] = team.owner.reservations().items
    assert (held.holder, held.project, held.paths) == ("codex-2", "barn", ("roof.py",))


def test_a_codex_window_joins_a_daemon_whose_other_windows_have_all_gone(team, codex):
    codex.config_file.write_text("thread_unload_delay_secs = 1\n" + codex.config_file.read_text())
    team.open(codex, "codex-1").close()
    team.until(lambda: not codex.loaded_threads())

    member = team.open(codex, "codex-2")
    last = member.cues.cue(tool("inbox"))
    team.owner.send_message("Welcome", to=member.name)
    member.finish(last)

    assert "Welcome" in member.requests[-1].result
    assert team.agents() == {"codex-1": "offline", "codex-2": "idle"}
