"""0 is done, 1 is refused or failed, 2 is wrong usage."""

import re

import pytest

import intentd as package
from intentd.cli.main import cli
from tests.support.observing import last_event_id


def test_help_and_version_start_no_broker(intentd, tmp_path):
    assert intentd("--version") == f"intentd {package.__version__}\n"
    listed = set(re.findall(r"[\w-]+", intentd("-h")))
    assert listed >= {"status", "task", "approve", "log", "serve", "mcp", "demo", "verify"}
    assert "--as owner" in intentd("approve", "--help")
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("stauts", "'status'"),
        ("task lst", "'list'"),
        ("task new Fix", "--to"),
        ("task new Fix --to team:a", "team:a"),
        ("task new Fix --to bob --lease soon", "'soon'"),
        ("task progress t-1 --percent 101", "101"),
        ("inbox --ack --of bob", "--of"),
        ("redact t-1", "'t-1'"),
    ],
)
def test_wrong_usage_is_2_and_starts_nothing(intentd, tmp_path, command, named):
    assert named in intentd.fails(*command.split(), code=2)
    assert not (tmp_path / "home").exists()


def test_a_refusal_is_1_with_its_code_and_hint(intentd, broker, bob):
    before = last_event_id(broker)
    detail, hint = intentd.fails("send", "@bbo", "hi").splitlines()
    assert detail.endswith("[unknown_recipient]")
    assert "`bob`" in hint
    problem = intentd.json("task", "accept", "t-9", code=1)
    assert (problem["code"], problem["status"]) == ("not_found", 404)
    assert problem["hint"]
    assert "--as bob" in intentd.fails("join", "bob")
    assert last_event_id(broker) == before


def test_the_help_describes_ten_commands_first_and_names_every_other(intentd):
    first, rest = intentd("--help").partition("To begin with:\n")[2].split("\n\n")
    assert len(first.splitlines()) == 10 and "..." not in first
    described = {line.split()[0] for line in first.splitlines()}
    assert described | set(re.findall(r"[\w-]+", rest)) >= set(cli.list_commands(None))
