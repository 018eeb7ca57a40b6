"""A worker's way from the request to its result."""

import json
import sys
from pathlib import Path

import pytest

from intentd.client import Client

pytestmark = pytest.mark.programs

READS_WHAT_IT_GOT = """
def turn(agent):
    agent.note({each.name: each.read_text() for each in Path().iterdir() if each.name != ".git"})
    agent.write("opinion.txt", "Looks fine.")
    agent.submit()
"""


def test_a_worker_does_its_task_in_a_worktree_of_its_own(shop):
    shop.set_up("""
        def turn(agent):
            agent.write("t-1.txt", "done\\n")
            agent.say("\\x1b[2JAll set.")
            agent.note(agent.intentd("send", "owner", "Hi"), agent.intentd("worker", "log", "t-1"))
            agent.submit("It is written.")
    """)
    said = shop.intentd("run", "Write a file", "--with", "one")
    assert "one-w1" in said
    assert "will not see" not in said
    worker = shop.await_worker("t-1", waits_for="review")
    assert (worker.files, worker.usage.input_tokens) == (("t-1.txt",), 110)
    assert shop.git("show", f"{worker.snapshot}:t-1.txt") == "done"
    assert shop.git("status", "--porcelain") == ""
    [[_, own_log]] = shop.notes()
    assert [each.sender for each in shop.events("send_message")] == ["one-w1"]
    assert "taint" in own_log
    shop.await_no_agents()

    listed = shop.intentd("worker", "list")
    assert all(each in listed for each in ("one-w1", "t-1", "waiting", "110 tokens"))
    assert worker.folder in shop.intentd("worker", "show", "one-w1")
    assert "110" in shop.intentd("usage", "--since", "1h")
    assert "110" not in shop.intentd("usage", "--since", "2099-01-01")

    shop.complete("t-1")
    assert "It is written." in shop.intentd("task", "wait", "t-1")
    assert shop.await_worker("t-1", folder=None).outcome == "done"
    assert not Path(worker.folder).exists()
    assert len(shop.git("worktree", "list").splitlines()) == 1
    log = shop.intentd("worker", "log", "t-1", "--follow")
    assert "All set." in log
    assert "\x1b" not in log

    shop.program(sys.executable, "-m", "intentd", "backup", shop.root / "copy")
    copied = {each.name for each in (shop.root / "copy").rglob("*")}
    assert "shell.json" in copied
    assert not copied & {"runner.lock", "runner.log", "one-w1.log", "lock", "index"}


def test_here_starts_from_the_requesters_checkout_and_without_it_the_reply_says_so(shop):
    shop.set_up(READS_WHAT_IT_GOT)
    (shop.project / "README.md").write_text("Edited.")
    (shop.project / "new.txt").write_text("New.")
    before = shop.git("status", "--porcelain"), shop.git("rev-parse", "main")
    assert "uncommitted changes" in shop.intentd("run", "Look")
    shop.await_worker("t-1", waits_for="review")
    assert "will not see" not in shop.intentd("run", "Look", "--here")
    assert shop.await_worker("t-2", waits_for="review").files == ("opinion.txt",)
    seen = [files for [files] in shop.notes()]
    assert seen == [{"README.md": "A project.\n"}, {"README.md": "Edited.", "new.txt": "New."}]

    shop.complete("t-2")
    assert shop.await_worker("t-2", folder=None).branch == "intentd/t-2"
    assert shop.git("diff", "--name-only", "intentd/t-2^", "intentd/t-2") == "opinion.txt"
    assert (shop.git("status", "--porcelain"), shop.git("rev-parse", "main")) == before
    assert "intentd/t-2" in shop.intentd("inbox")


def test_a_windows_task_comes_to_a_worker_with_its_uncommitted_work(shop):
    shop.set_up(READS_WHAT_IT_GOT)
    shop.start_broker()
    # As a window's callback does.
    token = shop.owner.register("ann", client="codex", project="project").token
    shop.home.note_folder("ann", shop.project)
    shop.intentd("task", "new", "Finish it", "--to", "ann")
    with Client(token, home=shop.home.path, start_broker=False) as ann:
        ann.accept_task("t-1")
    (shop.project / "half.txt").write_text("Half.")
    shop.intentd("task", "reassign", "t-1", "--to", "new:any")
    assert shop.await_worker("t-1", waits_for="review").files == ("half.txt", "opinion.txt")
    assert shop.notes() == [[{"README.md": "A project.\n", "half.txt": "Half."}]]
    assert shop.git("status", "--porcelain") == "?? half.txt"


NOTES_ITS_VARIABLES = """
def turn(agent):
    agent.note(dict(os.environ))
    agent.submit()
"""


def test_a_worker_gets_the_persons_path_and_named_keys_and_nothing_of_another_window(shop):
    shop.set_up(NOTES_ITS_VARIABLES, 'pass_env = ["MODEL_KEY", "CLAUDE*"]')
    person = shop.env
    shop.env = person | {"CLAUDE_CODE_SESSION_ID": "s", "TMUX": "x", "OTHER_SECRET": "x"}
    shop.start_broker()
    shop.env = person | {"PATH": f"/the/persons:.:{person['PATH']}", "MODEL_KEY": "k-31415"}
    shop.await_worker(shop.run(), waits_for="review")
    [[found]] = shop.notes()
    assert (found["PATH"], found["MODEL_KEY"]) == (f"/the/persons:{person['PATH']}", "k-31415")
    assert not found.keys() & {"CLAUDE_CODE_SESSION_ID", "TMUX", "OTHER_SECRET"}
    for token in (shop.home.runner_token, shop.home.owner_token):
        assert token.read_text().strip() not in json.dumps(found)
    files = (each for each in shop.home.path.rglob("*") if each.is_file())
    assert not [each for each in files if b"k-31415" in each.read_bytes()]


def test_a_key_that_is_exported_later_reaches_the_next_worker(shop):
    shop.set_up(NOTES_ITS_VARIABLES, 'pass_env = ["MODEL_KEY"]')
    shop.await_worker(shop.run(), waits_for="review")
    shop.env["MODEL_KEY"] = "k-31415"
    shop.await_worker(shop.run(), waits_for="review")
    assert [found.get("MODEL_KEY") for [found] in shop.notes()] == [None, "k-31415"]


def test_the_runner_ends_when_idle_and_a_scheduled_task_starts_one(shop):
    shop.set_up()
    shop.intentd("status")
    impatient = (
        "import intentd.runner.main as runner, intentd.__main__ as cli\n"
        "runner.IDLE_SECONDS = 0.5\n"
        "cli.main()"
    )
    assert "ready" in shop.program(sys.executable, "-c", impatient, "runner", "--until-idle")
    assert not shop.runners()
    shop.intentd("hook", "add", "request_task", "Triage", "--to", "new:any", "--in", "1s")
    shop.until(lambda: shop.owner.tasks().items)
    assert shop.await_worker("t-1", waits_for="review").files == ("t-1.txt",)
    assert "already runs" in shop.intentd("runner", code=1)
    shop.intentd("stop")
    shop.until(lambda: not shop.processes())


def test_a_workers_own_command_starts_no_broker_that_would_end_with_it(shop):
    shop.set_up()
    shop.env["INTENTD_WORKER"] = "one-w1"
    shop.env["INTENTD_TOKEN"] = "its-own"
    assert "does not answer" in shop.program(sys.executable, "-m", "intentd", "inbox", code=1)
    assert not shop.processes()
