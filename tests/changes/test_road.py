"""A change's whole way, with a real broker, runner, git and sandbox, and scripted workers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from intentd.client import Client

pytestmark = pytest.mark.programs

CHECK = "cat answer.txt; grep -q 42 answer.txt"

FALSE_CLAIM_THEN_REVIEW = """
def turn(agent):
    task = agent.task
    if task.title.startswith("Review of"):
        diff = agent.broker.diff(task.title.split()[-1]).diff
        assert Path("answer.txt").read_text() == "42\\n"
        agent.write("scribble.txt", "thrown away")
        if "NOTES.md" in diff:
            return agent.submit("Good.", verdict="approve")
        return agent.submit("Explain it in NOTES.md.", verdict="changes")
    news = [each.body.get("text", "") for each in agent.broker.inbox().items]
    with (ROOT / "turns").open("a") as turns:
        print(agent.session, repr(news), file=turns)
    if task.change is None:
        agent.write("answer.txt", "41\\n")
    elif task.change.round == 1:
        agent.write("answer.txt", "42\\n")
    else:
        agent.write("NOTES.md", "It is 42.\\n")
    agent.submit("All tests pass.")
"""


def test_a_false_claim_is_returned_and_the_mended_change_is_reviewed_approved_and_landed(shop):
    shop.set_up(FALSE_CLAIM_THEN_REVIEW)
    before = shop.commit({"answer.txt": "0\n"})
    shop.intentd("project", "set", "--check", CHECK, "--review", "other")
    shop.run("Find the answer", "--with", "one")

    card = shop.pending_approval()
    sessions, news = zip(
        *(line.split(" ", 1) for line in (shop.root / "turns").open()), strict=True
    )
    assert len(sessions) == 3 and len(set(sessions)) == 1
    assert "exited with 1. The end of its output:\\n41" in news[1]
    assert "fails on the target too, without your change:\\n0" in news[1]
    assert "Explain it in NOTES.md." in news[2]
    shown = card.shown
    assert [(r["client"], r["verdict"]) for r in shown["reviews"]] == [
        ("two", "changes"),
        ("two", "approve"),
    ]
    assert (shown["round"], shown["flags"]) == (3, [])
    shop.until(lambda: shop.owner.approval(card.approval_id).shown["tokens"] == 5 * 110)
    assert "+42" in shown["diff"] and "NOTES.md" in shown["since"] and "+42" not in shown["since"]
    assert shop.git("rev-parse", "main") == before
    said = shop.intentd("show", card.approval_id)
    print(said, shop.intentd("show", "t-1"), shop.intentd("status"), sep="\n\n")
    assert "NOTES.md (added, +1 -0)" in said and "Approving puts it on main" in said
    assert "-0\n+42" in shop.intentd("diff", "t-1")

    shop.intentd("approve", card.approval_id)
    assert "has landed on main" in shop.intentd("task", "wait", "t-1")
    assert shop.git("log", "--format=%an|%P|%B", f"{before}..main") == (
        f"User|{before}|Find the answer\n\nIntentd-Task: t-1"
    )
    assert shop.git("ls-files").split() == ["NOTES.md", "README.md", "answer.txt"]
    assert shop.git("status", "--porcelain") == ""
    assert shop.owner.task("t-1").change.landed == shop.git("rev-parse", "main")
    why = shop.intentd("why", shop.git("rev-parse", "--short", "main"))
    for step in ("opens t-1", "passes its 1 check", f"approves {card.approval_id}", "has landed"):
        assert step in why
    assert "names no task" in shop.intentd("why", before, code=1)
    assert len(shop.owner.approvals().items) == 1
    shop.until(lambda: len(shop.git("worktree", "list").splitlines()) == 1)
    assert shop.git("branch", "--format=%(refname:short)") == "main"


BUILDS_ON = """
def turn(agent):
    seen = sorted(each.name for each in Path().glob("t-*.txt"))
    agent.write(f"{agent.task_id}.txt", " ".join(seen))
    agent.submit(f"{agent.task_id} is written.")
"""


def four_parts(shop):
    shop.run("Part 1")
    shop.run("Part 2", "--depends-on", "t-1")
    shop.run("Part 3", "--depends-on", "t-1")
    shop.run("Part 4", "--depends-on", "t-2,t-3")


@pytest.mark.parametrize("auto", ["--auto", "--no-auto"])
def test_a_four_part_feature_takes_four_commands_and_four_approvals_or_none(shop, auto):
    shop.set_up(BUILDS_ON).intentd("project", "set", "--check", "ls t-1.txt", auto)
    four_parts(shop)
    for task_id in ("t-1", "t-2", "t-3", "t-4") if auto == "--no-auto" else ():
        shop.approve_change(task_id)
    shop.intentd("task", "wait", "t-4")
    assert shop.on_main("t-4.txt") == "t-1.txt t-2.txt t-3.txt"
    assert shop.git("rev-list", "--count", "main") == "5"
    assert len(shop.owner.approvals().items) == (0 if auto == "--auto" else 4)
    assert "t-3 is written." in shop.intentd("show", "t-4")


def test_dependents_build_on_branches_that_have_not_been_merged(shop):
    shop.set_up(BUILDS_ON).intentd(
        "project", "set", "--check", "true", "--auto", "--land", "branch"
    )
    before = shop.git("rev-parse", "main")
    four_parts(shop)
    assert "is on the branch intentd/t-4" in shop.intentd("task", "wait", "t-4")
    assert shop.git("show", "intentd/t-4:t-4.txt") == "t-1.txt t-2.txt t-3.txt"
    assert shop.git("show", "--name-only", "--format=%s", "intentd/t-4").split("\n") == [
        "Part 4",
        "",
        "t-4.txt",
    ]
    assert shop.git("rev-parse", "main", "intentd/t-1^").split() == [before, before]


CONFLICTING = """
def turn(agent):
    found = Path("list.txt").read_text()
    with (ROOT / "found").open("a") as log:
        print(repr(found), file=log)
    if agent.task.change is None:
        agent.write("list.txt", "worker\\n")
        agent.write("extra.txt", "kept\\n")
    elif agent.task.change.round == 2:  # in round 1 it leaves the markers in
        agent.write("list.txt", "user\\nworker\\n")
    agent.submit()
"""


def test_a_conflict_is_returned_with_the_target_merged_in_and_markers_never_land(shop):
    shop.set_up(CONFLICTING).commit({"list.txt": "start\n"})
    shop.run()
    first = shop.await_change("t-1", stage="deciding")
    assert "Not checked" in shop.intentd("show", first.approval_id)
    shop.commit({"list.txt": "user\n", "mine.txt": "mine\n"})
    shop.owner.respond_approval(first.approval_id, "approved")

    assert shop.await_change("t-1", stage="deciding", round=3).files == ("extra.txt", "list.txt")
    returns = shop.events("change_returned")
    assert [each.body["fault"] for each in returns] == ["conflict", "markers"]
    assert all(each.body["text"].endswith("\nlist.txt") for each in returns)
    assert "\\nuser\\n=======\\nworker\\n>>>>>>> " in (shop.root / "found").read_text()
    shop.approve_change("t-1")
    shop.intentd("task", "wait", "t-1")
    assert [shop.on_main(each) for each in ("list.txt", "mine.txt", "extra.txt")] == [
        "user\nworker",
        "mine",
        "kept",
    ]


def test_changes_that_are_green_alone_and_red_together_do_not_both_land(shop):
    shop.set_up("""
        def turn(agent):
            if agent.task.change is None:
                agent.write(f"{agent.task_id}.part", "")
                return agent.submit()
            (ROOT / "saw").write_text(" ".join(sorted(os.listdir())))
            agent.broker.ask_clarification(agent.task_id, "Which?")
    """)
    shop.intentd("project", "set", "--check", "test $(ls | grep -c part) -le 1")
    shop.run(), shop.run()
    for task_id in ("t-1", "t-2"):
        shop.await_change(task_id, stage="deciding")
    for task_id in ("t-1", "t-2"):
        shop.approve_change(task_id)
    shop.await_worker("t-2", waits_for="answer")
    assert shop.git("ls-files").split() == ["README.md", "t-1.part"]
    [returned] = shop.events("change_returned")
    assert "on the target as that now is" in returned.body["text"]
    assert "fails on the target too" not in returned.body["text"]
    assert "t-1.part t-2.part" in (shop.root / "saw").read_text()


def test_landing_waits_for_the_users_files_says_so_once_and_goes_on_by_itself(shop):
    shop.set_up().intentd("project", "set", "--check", "true", "--auto")
    (shop.project / "t-1.txt").write_text("The user's own.")
    shop.run("Blocked"), shop.run("Free")
    assert "t-1.txt" in shop.await_change("t-1", waits_for=bool).waits_for
    shop.intentd("task", "wait", "t-2")
    assert "It would overwrite files of yours" in shop.intentd("status")
    assert (shop.project / "t-1.txt").read_text() == "The user's own."
    (shop.project / "t-1.txt").rename(shop.project / "moved.txt")
    shop.intentd("task", "wait", "t-1")
    assert (shop.project / "t-1.txt").read_text() == "done\n"
    assert len(shop.events("change_held")) == 1


def test_a_person_is_asked_after_three_returns_and_a_result_without_edits_is_plain(shop):
    shop.set_up("""
        def turn(agent):
            if agent.task.title == "Edit":
                agent.write("try.txt", str(time.time()))
            agent.submit("My view.")
    """)
    shop.intentd("project", "set", "--check", "echo No.; test ! -e try.txt", "--auto")
    shop.run("Edit")
    asked = shop.pending_approval()
    assert (asked.subject, len(shop.events("change_returned"))) == ("change", 3)
    assert asked.shown["output"].endswith("No.")
    shop.intentd("reject", asked.approval_id)
    assert shop.owner.task("t-1").status == "cancelled"
    assert Path(shop.owner.worker("t-1").folder, "try.txt").exists()

    shop.run("Only look")
    asked = shop.pending_approval()
    assert "Nothing was checked" in shop.intentd("show", asked.approval_id)
    shop.intentd("approve", asked.approval_id)
    assert "My view." in shop.intentd("task", "wait", "t-2")
    assert shop.owner.task("t-2").change is None
    assert shop.git("rev-list", "--count", "main") == "1"


def test_odd_files_land_and_what_needs_a_person_is_flagged_in_spite_of_auto(shop):
    shop.set_up("""
        def turn(agent):
            if agent.task.title == "Odd":
                Path("logo.bin").write_bytes(bytes(range(256)))
                agent.write("a\\tb\\"c.txt", "odd\\n")
                os.rename("old name.txt", "新 名字.txt")
                with open("huge.dat", "wb") as huge:
                    huge.truncate(60 << 20)
            else:
                agent.write("ci/check.sh", "true\\n")
                agent.write(".gitattributes", "* -diff\\n")
                agent.write("settings.py", f"KEY = 'ghp_{'aB3dE9fG1h' * 3}Zx81Qw'\\n")
                agent.write("long.txt", "line\\n" * 300_000)
                os.remove("tests/test_it.py")
            agent.submit()
    """)
    library = shop.root / "library"
    shop.git("clone", "--quiet", shop.project, library)
    shop.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library, "lib")
    files = {
        "old name.txt": "Some text.\n" * 9,
        "tests/test_it.py": "",
        "ci/check.sh": "cat lib/README.md\n",
    }
    shop.commit(files)
    shop.intentd("project", "set", "--check", "sh ./ci/check.sh", "--auto")
    shop.run("Odd")
    card = shop.pending_approval()
    assert card.shown["flags"] == ["incomplete"]
    assert "huge.dat: it is over 50 MB" in shop.intentd("show", card.approval_id)
    shop.intentd("approve", card.approval_id)
    shop.intentd("task", "wait", "t-1")
    found = {
        each.path: (each.status, each.note, each.added) for each in shop.owner.diff("t-1").files
    }
    assert found == {
        'a\tb"c.txt': ("added", None, 1),
        "logo.bin": ("added", "binary", 0),
        "新 名字.txt": ("renamed", None, 0),
    }
    assert (shop.project / "logo.bin").read_bytes() == bytes(range(256))
    assert (shop.project / "lib/README.md").exists() and shop.git("status", "--porcelain") == ""

    shop.run("Risky")
    shown = shop.pending_approval().shown
    assert shown["flags"] == ["credential", "deleted_tests", "protected", "unread"]
    protected = {each["path"] for each in shown["files"] if "protected" in each.get("flags", ())}
    assert protected == {".gitattributes", "ci/check.sh"}
    assert "+KEY = '" in shown["diff"]
    assert "aB3dE9fG1h" not in json.dumps(
        [each.body for each in shop.owner.replay(limit=500).items]
    )


def test_a_windows_commits_are_checked_and_landed_one_after_another(shop):
    shop.set_up().intentd("project", "set", "--check", "! grep bad README.md", "--auto")
    own = shop.root / "own"
    shop.git("worktree", "add", "--quiet", "-b", "feature", own)
    ann = Client(shop.owner.register("ann", project="project").token, home=shop.home.path)
    ann.folder = own

    def hand_in(text, task_id=None):
        if task_id is None:
            task_id = shop.owner.request_task("Edit", to="ann").task_id
            ann.accept_task(task_id)
        (own / "README.md").write_text(text)
        shop.git("commit", "--quiet", "-am", "Work", folder=own)
        ann.submit_result(task_id, commit="HEAD")
        return task_id

    with ann:
        shop.await_change(hand_in("bad\n"), stage="returned")
        assert ann.task("t-1").status == "in_progress"
        shop.await_change(hand_in("good\n", "t-1"), stage="landed")
        # It edits the same line again, on a branch that lacks the squashed commit.
        shop.await_change(hand_in("better\n"), stage="landed")
        assert (shop.on_main("README.md"), shop.git("rev-list", "--count", "main")) == (
            "better",
            "3",
        )

        there = shop.commit({"README.md": "best\n"})
        ann.accept_task(shop.owner.request_task("Edit", to="ann").task_id)
        ann.submit_result("t-3", commit=there)
        change = shop.await_change("t-3", stage="landed")
        assert (change.landed, change.is_checked, change.files) == (there, True, ("README.md",))
        assert shop.git("rev-parse", "main") == there


def test_set_up_has_the_network_on_the_target_and_on_a_change_only_with_approval(shop):
    shop.set_up("""
        def turn(agent):
            assert Path("installed").exists()
            if agent.task.title == "Add":
                agent.write("requirements.txt", "new")
            agent.write(f"{agent.task_id}.txt", "")
            agent.submit()
    """)
    shop.commit({"requirements.txt": "old", ".gitignore": "installed\n"})
    shop.intentd("status")
    port = shop.home.address().url.rpartition(":")[2]  # the broker stands in for a registry
    fetch = f"bash -c ': </dev/tcp/127.0.0.1/{port}' && touch ~/$(cat requirements.txt)"
    setup = f"(test -e ~/$(cat requirements.txt) || {{ {fetch}; }}) && touch installed"
    shop.intentd("project", "set", "--setup", setup, "--check", "test -e installed")
    shop.run("Plain")
    shop.approve_change("t-1")
    shop.intentd("task", "wait", "t-1")

    shop.run("Add")
    asked = shop.pending_approval()
    assert (asked.subject, asked.shown["question"]) == ("change", "network")
    shop.intentd("approve", asked.approval_id)
    shop.await_change("t-2", stage="deciding")
    shop.commit({"moves.txt": ""})
    shop.approve_change("t-2")
    shop.intentd("task", "wait", "t-2")
    assert len(shop.events("change_checked", "t-2")) == 2
    assert len(shop.events("change_questioned")) == 1
    [cache] = (shop.home.worktrees_folder / "caches").iterdir()
    assert (cache / "old").exists() and not (cache / "new").exists()


def test_without_a_sandbox_nothing_runs_until_a_person_says_so(shop):
    broken = shop.root / "bin/bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho No namespaces here. >&2\nexit 1\n")
    broken.chmod(0o755)
    shop.env["PATH"] = f"{broken.parent}:{shop.env['PATH']}"
    shop.set_up().intentd("project", "set", "--check", f"touch {shop.root}/ran", "--auto")
    shop.run()
    waits_for = shop.await_change("t-1", waits_for=bool).waits_for
    assert "No namespaces here." in waits_for and "--no-sandbox" in waits_for
    assert not (shop.root / "ran").exists()
    assert "OFF" in shop.intentd("project", "set", "--no-sandbox")
    shop.intentd("task", "wait", "t-1")
    assert (shop.root / "ran").exists()


def test_a_check_sees_no_credential_no_home_no_checkout_and_no_broker(shop):
    shop.set_up().intentd("status")
    secrets = [shop.user_home / ".ssh/id_ed25519", shop.project / ".env"]
    for each in secrets:
        each.parent.mkdir(exist_ok=True)
        each.write_text("dummy")
    shop.git("remote", "add", "origin", "https://me:dummy@example.com/app")
    port = shop.home.address().url.rpartition(":")[2]
    must_fail = [
        *(f"cat {each}" for each in (*secrets, shop.home.owner_token, shop.home.runner_token)),
        "git remote get-url origin",
        "git update-ref refs/heads/main HEAD",
        f"bash -c ': </dev/tcp/127.0.0.1/{port}'",
    ]
    checks = [
        f"touch {shop.project}/stray; git log --oneline",
        *(f"! {each}" for each in must_fail),
    ]
    shop.owner.set_project("project", checks=checks)
    shop.run()
    change = shop.await_change("t-1", checks=bool)
    assert [each.command for each in change.checks if each.passed] == checks
    assert not (shop.project / "stray").exists()


def test_the_first_run_on_a_terminal_proposes_a_check_once(shop):
    shop.set_up().commit({"Makefile": "test:\n\ttrue\n"})

    def run_on_a_terminal(typed):
        ours, theirs = os.openpty()
        os.write(ours, typed)
        command = [sys.executable, "-m", "intentd", "run", "Work"]
        terminal = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.PIPE}
        done = subprocess.run(command, cwd=shop.project, env=shop.env, check=True, **terminal)
        os.close(ours), os.close(theirs)
        return done.stderr.decode()

    assert "with `make test`" in run_on_a_terminal(b"\n")
    assert shop.owner.project("project").settings.checks == ("make test",)
    assert run_on_a_terminal(b"") == ""


def test_a_change_is_returned_if_the_users_filter_fails_on_it(shop):
    shop.set_up("""
        def turn(agent):
            agent.write("a.secret", "unreadable" if agent.task.change is None else "plain")
            agent.write("b.txt", "")
            agent.submit()
    """)
    shop.git(
        "config",
        "filter.code.clean",
        f"sed /unreadable/q1 >{shop.root}/$$ && base64 {shop.root}/$$",
    )
    shop.git("config", "filter.code.smudge", "base64 -d")
    shop.commit({".gitattributes": "*.secret filter=code\n"})
    shop.run()
    shop.approve_change("t-1")
    shop.intentd("task", "wait", "t-1")
    [returned] = shop.events("change_returned")
    assert returned.body["text"].startswith("a.secret: the filter")
    assert (shop.on_main("a.secret"), (shop.project / "a.secret").read_text()) == (
        "cGxhaW4=",
        "plain",
    )
