"""Whatever a participant wrote is on the page, character for character."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentd.console import rendering
from tests.console.visitor import Visitor

markdown = rendering._templates.filters["markdown"]

WRITTEN = [
    "Edit src/__init__.py?",
    "Wait 2*60*5 s, or 2**3**4?",
    r"Delete C:\dir\_x and \\host\share\*.tmp?",
    "rm *.log *.tmp, or f(*args, **kwargs) and g(**more)",
    "Run echo `whoami` or `` a`b ``",
    "Is &amp; or &#65; right in <a@b.example> and <https://example.com>?",
    "[here]: https://example.com/terms 'Terms'",
    "Open [https://good.example](https://evil.example) or ![logo](https://example.com/a.png)",
    "Which?\n3. third\n7. seventh\n1) first",
    "- removed\n+ added\n* starred",
    "def f():\n    if a:\n\treturn  1",
    "# comment #\nTitle\n=====\n---\n***\n> out.txt",
    "~~not~~ ~/x ~~~",
    "make \\\n  all",
    "```sh title\nls *a*\n```\nafter",
    "| a | b |\n|---|---|\n| x | y | dropped |",
    "| cmd |\n|---|\n| `a | b` |",
    "| a | b |\n|---|---|\n| x \\| y |",
]


def text_of(markup):
    broken = re.sub(r"</(?:p|pre)>(?=<)", "\n", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", broken))


@pytest.mark.parametrize("written", WRITTEN)
def test_no_character_is_lost(written):
    assert text_of(markdown(written)) == written


@given(st.lists(st.sampled_from([*"*_`~#>-+[]()\\&<!|1. \nx", "**", "```", "http://a", "    "])))
def test_any_mix_of_marks_keeps_its_lines(pieces):
    def lines(text):
        return [line for line in text.split("\n") if line.strip()]

    written = "".join(pieces)
    shown = markdown(written)
    assert "<table>" in shown or lines(text_of(shown)) == lines(written)


def test_a_question_a_result_and_a_long_message_are_shown_whole(broker):
    alice, written = broker.join("alice"), "\n".join(WRITTEN[:14])
    for _ in range(2):
        alice.accept_task(broker.owner.request_task("Tidy", to="alice").task_id)
    alice.ask_clarification("t-1", written)
    alice.submit_result("t-2", written)
    alice.send_message("word " * 500 + written, to="owner")
    visitor = Visitor(broker, broker.owner)
    assert text_of(visitor.get().text).count(written) == 3
    assert written in text_of(visitor.get("/tasks/t-1").text)


def test_markdown_is_still_styled():
    shown = markdown(
        "**Do** `it` at https://a.example/x.\n\n| n |\n|--:|\n| 2*3*4 |\n\n```\nz\n```"
    )
    for styled in (
        "<strong>Do<",
        "<code>it<",
        'href="https://a.example/x"',
        ">2*3*4</td>",
        "<pre>",
    ):
        assert styled in shown
