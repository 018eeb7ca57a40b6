"""A newcomer's wrong guess is answered with the right step."""

import os
import pty
import sys

import pytest

from intentd.cli.slow_notice import if_slow
from tests.support.gateway import ToolServer


@pytest.mark.parametrize(("guess", "command"), [("console", "open"), ("Restore", "import")])
def test_another_word_for_a_command(intentd, guess, command):
    assert f"Did you mean '{command}'?" in intentd.fails(guess, code=2)


def test_hints_name_options(intentd, owner, bob):
    nobody = ("task", "new", "Fix it", "--to", "role:tester")
    assert "add --queue" in intentd.fails(*nobody)
    owner(*nobody, "--queue")
    owner("invite", "dana")
    assert "add --again" in intentd.fails("--as", "owner", "invite", "dana")
    owner("invite", "dana", "--again")


def test_approving_a_task_names_its_approval(intentd, broker, bob):
    broker.owner.request_task("Fix it", to="bob")
    bob.accept_task("t-1")
    assert "No decision on it is pending" in intentd.fails("--as", "owner", "approve", "t-1")
    bob.submit_result("t-1", "Done")
    assert "`intentd reject a-1`" in intentd.fails("--as", "owner", "reject", "T-1")
    assert broker.owner.approval("a-1").status == "pending"


def test_a_servers_option_without_the_dashes(intentd):
    assert "put `--` before" in intentd.fails("provider", "add", "git", "srv", "--repo", code=2)
    assert "put `--`" not in intentd.fails("provider", "add", "git", "--teir", "--", "srv", code=2)


def test_a_provider_that_was_never_pinned_shows_in_status(intentd, owner, broker, tmp_path):
    owner("provider", "add", "tools", "--", *ToolServer(tmp_path / "server").command)
    assert "intentd provider pin tools" in intentd("status")
    owner("provider", "pin", "tools", "--tool", "echo=read")
    assert "tools" not in intentd("status")


def test_a_call_that_is_nearly_right(intentd, owner, gate):
    gate.server()
    assert "two words" in intentd.fails("--as", "owner", "request", "call", "tools.echo", "n=1")
    assert "did you mean `echo`?\n" in owner("request", "call", "tools", "ecoh", code=1)


def test_a_teams_store_is_not_mistaken_for_the_homes_own(intentd, broker, tmp_path):
    laptop = {"env": {"INTENTD_HOME": str(tmp_path / "laptop")}}
    code = broker.owner.invite("dana").code
    intentd("login", broker.url, "--code", code, **laptop)
    for command in (["backup", "copy"], ["export", "copy"], ["verify"]):
        assert f"{broker.url}; run this where that runs" in intentd.fails(*command, **laptop)

    intentd("export", "team.jsonl")
    intentd("import", "team.jsonl", **laptop)
    out, err = intentd.run("verify", **laptop)
    assert out.startswith("OK")
    assert "works on the home's own store" in err


def test_a_second_broker_is_told_how_to_replace_the_first(intentd, broker):
    assert "`intentd stop` first" in intentd.fails("serve")


def test_a_slow_command_says_why_on_a_terminal(monkeypatch):
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, "w") as terminal, os.fdopen(ours) as screen:
        monkeypatch.setattr(sys, "stderr", terminal)
        with if_slow("Loading.", seconds=0):
            assert screen.readline() == "Loading.\n"


def test_a_command_of_a_group_is_found_from_either_side(intentd):
    assert "Did you mean 'task accept'?" in intentd.fails("accept", "t-1", code=2)
    said = intentd.fails("task", "create", "Fix it", code=2)
    assert "Did you mean 'new'? `intentd task` has: accept, answer" in said


def test_as_may_be_forgotten_or_put_before_the_verb(intentd, broker, bob):
    broker.owner.request_task("Fix it", to="bob")
    assert "You spoke as the owner" in intentd.fails("task", "accept", "t-1")
    assert "You spoke" not in intentd.fails("--as", "bob", "task", "submit", "t-1")
    assert intentd("task", "--as", "bob", "accept", "t1") == "t-1 is assigned.\n"


def test_an_agents_schedule_without_an_end_is_told_the_options(intentd, broker):
    daily = ("remind", "Stretch", "--cron", "0 9 * * *")
    assert "with no end" in intentd(*daily)
    intentd("join", "bob")
    assert "--until or --max-runs" in intentd.fails("--as", "bob", *daily)
