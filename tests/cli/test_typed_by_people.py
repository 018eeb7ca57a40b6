"""Input as people type it means the same as the clean form, or gets a message with the cause."""

import pytest

from intentd.cli.parameters import parse_duration
from intentd.home import Home
from tests.support.observing import unread_texts

TITLE = "修复重连测试 🧪👩‍💻"


def test_names_roles_and_ids(intentd, broker):
    assert "bob has joined" in intentd("join", "@Bob ", "--role", "Coder ")
    for target in ("@Bob", "ROLE:Coder", "bob ", "\N{FULLWIDTH COMMERCIAL AT}bob"):
        assert intentd.json("task", "new", "Fix it", "--to", target)["recipients"] == ["bob"]
    assert intentd("--as", "@BOB ", "task", "accept", "T-1 ") == "t-1 is assigned.\n"
    assert intentd.json("send", "T-1", "hello")["task_id"] == "t-1"
    assert intentd.json("show", " T-1")["task_id"] == "t-1"
    assert len(intentd.json("task", "list", "--status", "Open")["items"]) == 3
    assert len(intentd.json("log", "--task", "T-2")["items"]) == 1


def test_chinese_and_emoji_survive_any_locale(intentd, broker):
    intentd("join", "小明")
    intentd("task", "new", TITLE, "--to", "@小明", env={"LANG": "C"})
    assert broker.owner.task("t-1").title == TITLE
    assert TITLE in intentd("--as", "小明", "inbox")
    assert "\\u4fee" in intentd("task", "list", env={"PYTHONIOENCODING": "latin-1"})


def test_text_from_a_windows_file_or_in_another_encoding(intentd, bob):
    intentd("send", "bob", "-", stdin="\ufeffone\r\ntwo\r\n".encode())
    assert "UTF-8" in intentd.fails("send", "bob", "-", stdin=TITLE[:2].encode("gbk"), code=2)
    assert "UTF-8" in intentd.fails("send", "bob", b"caf\xe9")
    assert unread_texts(bob) == ["one\ntwo"]


def test_text_may_start_with_a_dash(intentd, bob):
    intentd("send", "bob", "- fixed the test\n- added another")
    assert unread_texts(bob) == ["- fixed the test\n- added another"]


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), ("2h", 7200), ("2H ", 7200), ("1h30m", 5400), ("1.5 hours", 5400), ("1d", 86400)],
)
def test_durations(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize("typed", ["", "h", "-5", "2x", "1h30", "nan", "inf", "1e9", "2 months"])
def test_what_is_not_a_duration(typed):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(typed)


def test_a_wait_may_be_hours_long(intentd, broker, bob):
    bob.request_approval("Deploy")
    broker.owner.respond_approval("a-1", "approved")
    assert "owner approves a-1" in intentd("--as", "bob", "inbox", "--wait", "2h")
    assert "approved" in intentd("approval", "wait", "a-1", "--timeout", "1d")


def test_a_filter_that_matches_nothing_says_so(intentd, broker):
    assert intentd("log", "--kind", "send_mesage").strip()


def test_a_config_with_crlf_and_a_byte_order_mark(intentd):
    Home().create()
    Home().config.write_bytes('\ufeff[policy]\r\nassignment = "pick"\r\n'.encode())
    intentd("task", "new", "Fix it", "--to", "role:coder", "--queue")
    assert intentd.json("task", "show", "t-1")["assignment"] == "pick"


def test_a_number_is_enough_where_one_kind_of_id_fits(intentd, broker, bob):
    for title in ("One", "Two"):
        broker.owner.request_task(title, to="bob")
    intentd("task", "new", "Three", "--to", "bob", "--depends-on", "1,2")
    assert broker.owner.task("t-3").depends_on == ("t-1", "t-2")
    assert intentd.json("send", "bob", "hello")["thread_id"] == "th-4"
    assert "hello" in intentd("log", "--thread", "4")
    assert intentd("end-thread", "4") == "th-4 has ended.\n"


def test_a_choice_takes_any_separator(intentd, broker, bob):
    bob.accept_task(broker.owner.request_task("Fix it", to="bob").task_id)
    bob.report_progress("t-1")
    assert "Fix it" in intentd("task", "list", "--status", "in-progress")


def test_a_sentence_may_start_with_an_option(intentd, bob):
    intentd("send", "bob", "--force is needed", "--priority=low")
    assert unread_texts(bob) == ["--force is needed"]


def test_a_file_name_may_start_like_a_bullet(intentd, broker):
    intentd("export", "--", "- copy.jsonl")
    assert (intentd.folder / "- copy.jsonl").exists()
