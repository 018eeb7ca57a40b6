"""Words for what a provider may send, however odd."""

import pytest

from intentd.text.outside import result_text
from intentd.text.quoting import visible


def text(said):
    return {"type": "text", "text": said}


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"content": []}, "(empty)"),
        ({"content": [text("No.")], "isError": True}, "error: No."),
        ({"content": [text('{"a": 1}')], "structuredContent": {"a": 1}}, '{"a": 1}'),
        ({"content": [text("Hi")], "structuredContent": {"result": "Hi"}}, "Hi"),
        ({"content": [text("Hi")], "structuredContent": {"n": 0}}, 'Hi\n{"n": 0}'),
        ({"content": [{"type": "resource_link", "uri": "x:y"}]}, "[link to x:y]"),
        ({"content": [{"type": "text", "text": 5}, None]}, '{"type": "text", "text": 5}\nnull'),
    ],
)
def test_a_result_is_told_once_and_whole(result, words):
    assert result_text(result) == words


def test_fillers_and_selectors_are_spelt_out_and_emoji_are_kept():
    assert visible("a\u3164b\U000e0100") == "a\\u3164b\\U000e0100"
    assert visible("👩\u200d💻") == "👩\u200d💻"
