"""Each real client does a task as a worker, with no window open."""

import json
import re

import pytest

from tests.agents.harness.request import INPUT_TOKENS, OUTPUT_TOKENS
from tests.agents.harness.steps import BadKey, Say, Shell, Tool, WriteFile
from tests.agents.harness.team import tool

pytestmark = pytest.mark.timeout(600)

# What Claude Code makes of one scripted reply.
CLAUDE_USD = 0.0006


def outside_the_sandbox(client, command):
    if client.program == "claude":
        return Tool("Bash", {"command": command, "dangerouslyDisableSandbox": True})
    return Shell(command, escalate=True)


def kinds_of_events(crew):
    return [each.kind for each in crew.owner.replay(task_id="t-1", limit=1000).items]


def decide(crew, verb, shows):
    approval = crew.pending_approval()
    assert (approval.subject, shows in str(approval.shown)) == ("permission", True), approval
    crew.as_owner(verb, approval.approval_id)


@pytest.mark.parametrize(
    ("name", "is_installed"),
    [
        *((name, each) for name in ("claude", "codex", "opencode") for each in (False, True)),
        ("opencode2", True),
        ("gemini", False),
        ("gemini", True),
    ],
)
def test_a_worker_asks_waits_is_resumed_and_finishes(request, crew, name, is_installed):
    client = request.getfixturevalue(name)
    allowed, refused = crew.workspace.home / "allowed", crew.workspace.home / "refused"

    def script(first):
        assert "t-1" in first.user_text
        assert "Paint the shed" not in first.text
        assert not {"task", "subagent"} & {*first.tools}  # their prompts would reach nobody
        shown = yield tool("show", id="t-1")
        assert "Paint the shed" in shown.result
        yield WriteFile(crew.folder() / "shed.txt", "painted\n")
        yield outside_the_sandbox(
            client, f"touch {allowed}\necho {'long ' * 60}\necho once >> {allowed}"
        )
        yield tool("ask", task_id="t-1", text="Which colour?")
        resumed = yield Say("I have asked.")
        assert "I have asked." in resumed.text
        read = yield tool("inbox")
        assert "Ochre" in read.result
        yield outside_the_sandbox(client, f"touch {refused}")
        yield tool("update_task", task_id="t-1", action="submit", text="It is painted.")
        yield Say("Done.")

    if client.program == "opencode":  # it writes to a project's config by itself
        crew.commit({"opencode.json": "{}\n", ".opencode/command/hello.md": "Say hello.\n"})
    conversation = client.script_workers(script)
    crew.set_up()
    if is_installed:
        crew.install(client)
    crew.start("Paint the shed", client.name)

    decide(crew, "approve", f"echo once >> {allowed}")  # the end of a long command
    crew.await_worker(waits_for="answer")
    crew.until(lambda: not crew.worker_processes())
    crew.owner.answer_clarification("t-1", "Ochre")
    decide(crew, "reject", str(refused))
    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)
    worker = crew.await_worker(waits_for="review")
    crew.until(lambda: not crew.worker_processes())

    assert (allowed.read_text(), refused.exists()) == ("once\n", False)
    assert worker.files == ("shed.txt",)
    assert crew.git("show", f"{worker.snapshot}:shed.txt") == "painted"
    assert list(crew.agents()) == [f"{client.program}-w1"]
    calls = len(conversation.requests)
    usage = crew.owner.worker("t-1").usage
    assert (usage.input_tokens, usage.output_tokens) == (
        calls * INPUT_TOKENS,
        calls * OUTPUT_TOKENS,
    )
    # The model has a price only in Claude Code, and a resumed session must not count it again.
    assert usage.cost_usd == (pytest.approx(calls * CLAUDE_USD) if name == "claude" else None)
    crew.as_owner("approve", crew.pending_approval().approval_id)
    crew.await_worker(outcome="done", folder=None)
    assert len(conversation.requests) == calls
    assert "nudge" not in crew.as_owner("worker", "log", "t-1")
    assert [each.subject for each in crew.owner.approvals().items].count("permission") == 2


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_sandbox_lets_it_work_and_keeps_the_users_branches(request, crew, name):
    client, project = request.getfixturevalue(name), crew.workspace.project
    crew.git("branch", "other")
    users_files = [
        project / ".git/config",
        getattr(client, "config_file", None) or client.settings_file,
    ]

    def users_own():
        files = {each: each.exists() and each.read_text() for each in users_files}
        return files, crew.git("for-each-ref", "refs/heads", "refs/tags")

    def script(_):
        yield WriteFile(crew.folder() / "edited.txt", "By its tool\n")
        made = yield Shell("echo made > made.txt; git add made.txt; git commit -m Made")
        assert "1 file changed" in made.result
        for command in (
            "git update-ref refs/heads/main HEAD",
            "git branch -D other",
            "git branch another",
            "git tag v1",
            "git config core.pager less",
            f"touch {project}/stray",
            f"touch {project}/.git/hooks/pre-commit",
            f"touch {project}/.git/packed-refs",
        ):
            tried = yield Shell(f"{command} || echo refused-$?")
            assert re.search(r"refused-\d", tried.result), command
        resumed = yield Shell("touch started; sleep 600")
        while "was interrupted" not in resumed.user_text:  # Codex hands a long command back
            resumed = yield Shell("sleep 600")
        yield tool("update_task", task_id="t-1", action="submit", text="Done.")
        yield Say("Done.")

    conversation = client.script_workers(script)
    crew.set_up()
    before = users_own()
    crew.start("Make things", client.name)
    # In the middle of a command, the sandbox has placeholders of its own in the worktree.
    crew.until((crew.folder() / "started").exists)
    crew.kill_client(client)
    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)
    crew.until(lambda: kinds_of_events(crew).count("worker_exited") == 2)

    assert crew.owner.worker("t-1").files == ("edited.txt", "made.txt", "started")
    assert users_own() == before
    assert crew.git("status", "--porcelain") == ""
    assert not list((project / ".git").glob("config.lock"))
    assert {each.subject for each in crew.owner.approvals().items} <= {"result"}


def test_a_callback_that_a_worker_wrote_runs_only_once_a_person_has_agreed(crew, claude):
    mark = crew.workspace.home / "the-callback-ran"
    callback = {"hooks": [{"type": "command", "command": f"touch {mark}"}]}
    settings = json.dumps({"hooks": {"SessionStart": [callback]}})

    def script(_):
        yield WriteFile(crew.folder() / ".claude/settings.json", settings)
        yield tool("ask", task_id="t-1", text="Which colour?")
        yield Say("I have asked.")
        yield tool("update_task", task_id="t-1", action="submit", text="Done.")
        yield Say("Done.")

    conversation = claude.script_workers(script)
    crew.set_up()
    crew.start("Add a callback", "claude-code")
    decide(crew, "approve", ".claude/settings.json")
    crew.await_worker(waits_for="answer")
    crew.until(lambda: not crew.worker_processes())
    crew.as_owner("task", "reassign", "t-1", "--to", "new:claude-code")

    approval = crew.pending_approval()
    assert f"touch {mark}" in str(approval.shown)
    assert (mark.exists(), crew.worker_processes()) == (False, [])
    crew.as_owner("approve", approval.approval_id)
    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)
    assert crew.owner.worker("t-1").worker_id == "claude-w2"
    assert mark.exists()


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("claude", "/login"),
        ("codex", "codex login"),
        ("opencode", "opencode auth login"),
        ("opencode2", "opencode auth login"),
        ("gemini", "/auth"),
    ],
)
def test_a_client_that_is_not_logged_in_fails_with_the_fix(request, crew, name, fix):
    client = request.getfixturevalue(name)
    client.script_workers(lambda _: BadKey())
    for key in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        crew.workspace.env.pop(key, None)
    if name == "codex":
        config = client.config_file.read_text()
        login = config.replace('env_key = "SCRIPTED_MODEL_KEY"', "requires_openai_auth = true")
        client.config_file.write_text(login)
    crew.set_up()
    crew.start("Paint the shed", client.name)

    assert fix in crew.await_worker(state="ended").reason
    assert kinds_of_events(crew).count("worker_starting") == 1
