"""Tokens are counted once each."""

import json

import pytest

from intentd.agents.codex import transcript as codex_transcript
from intentd.agents.window.records import Ledger


def reply(identifier, **usage):
    message = {"id": identifier, "role": "assistant", "usage": usage}
    return json.dumps({"type": "assistant", "message": message}) + "\n"


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(lines)


def used(broker):
    return [(u.input_tokens, u.output_tokens, u.cached_tokens) for u in broker.owner.usage().items]


@pytest.fixture
def transcript(tmp_path):
    return tmp_path / "transcript.jsonl"


def test_a_reply_counts_once_however_its_lines_arrive(broker, window, transcript):
    first = reply("m1", input_tokens=5, cache_creation_input_tokens=2, cache_read_input_tokens=90)
    second = reply("m2", output_tokens=3)
    append(transcript, first, first, '{"usage" broken\n', reply("m0", input_tokens="many"))
    append(transcript, second, second[:20])
    window.event("Stop", transcript_path=str(transcript))

    append(transcript, second[20:])
    window.event("Stop", transcript_path=str(transcript))

    assert used(broker) == [(7, 3, 90)]


def test_a_line_too_deep_to_read_does_not_stop_the_count(broker, window, transcript):
    append(transcript, '{"usage": ' + "[" * 100_000 + "\n", reply("m1", input_tokens=5))

    window.event("Stop", transcript_path=str(transcript))

    assert used(broker) == [(5, 0, 0)]


def test_what_was_used_while_the_broker_was_down_is_reported_later(broker, window, transcript):
    broker.stop()
    append(transcript, reply("m1", input_tokens=5))
    window.event("Stop", transcript_path=str(transcript))
    broker.start()

    append(transcript, reply("m2", input_tokens=6))
    window.event("SessionEnd", reason="other", transcript_path=str(transcript))

    assert used(broker) == [(11, 0, 0)]


def test_a_sessions_earlier_history_is_not_counted(broker, window, transcript):
    append(transcript, reply("old", input_tokens=1000))
    window.session = "from-before-the-install"
    window.event("SessionStart", source="resume", transcript_path=str(transcript))

    append(transcript, reply("new", input_tokens=1))
    window.event("Stop", transcript_path=str(transcript))

    assert used(broker) == [(1, 0, 0)]


def test_codexs_running_totals_become_differences(transcript):
    def totals(input_tokens, output_tokens, cached_input_tokens):
        info = {"total_token_usage": dict(locals())}
        return json.dumps({"payload": {"type": "token_count", "info": info}}) + "\n"

    count, ledger = codex_transcript.counter(str(transcript)), Ledger("thread")
    append(transcript, totals(100, 10, 0), '{"payload": {"type": "token_count", "info": null}}\n')
    assert count(ledger)[1] == [100, 10, 0]

    append(transcript, totals(250, 30, 80), totals(250, 30, 80))
    assert count(ledger)[1] == [70, 20, 80]

    append(transcript, totals(40, 1, 0))
    assert count(ledger)[1] == [40, 1, 0]
