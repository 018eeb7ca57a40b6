"""An edit of any JSON or TOML file is refused, or changes only what it was asked to."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentd.agents.config import json_text, toml_text
from tests.proof import effort
from tests.proof.parsers.mangling import json_values, mangled, soup

fuzz = effort.examples(60, 3000)

ENTRY = {"command": "intentd", "args": ["mcp"], "env": {"HOME": 'x"y'}}

json_files = st.builds(
    json.dumps,
    st.dictionaries(st.text(max_size=2), json_values, max_size=3),
    indent=st.sampled_from([None, 2]),
)


@fuzz
@given(json_files | mangled(json_files, soup(*' \t\r\n\f\xa0",:{}[]', "//", "1e999", most=2)))
def test_json_that_parses_takes_an_entry_and_gives_it_up_again(text):
    try:
        old = json_text.parse(text)
    except ValueError:
        return
    if not isinstance(old, dict):
        return
    try:
        edited = json_text.rewrite(text, old | {"ours": ENTRY})
    except ValueError as error:
        assert "is there twice" in str(error)
    else:
        assert json.loads(edited) == old | {"ours": ENTRY}
        assert json.loads(json_text.rewrite(edited, old)) == old


LINES = [
    *("[servers]", "[servers.other]", "[servers.ours]", "[servers.ours.env]", "[z]", "[[list]]"),
    *(
        "[[servers.many]]",
        ' [ servers . "ours" ] # mine',
        "# a note",
        "",
        "a = 1",
        "b = [\n[1],\n]",
    ),
    *("c = '''\n[servers.ours]\n# text\n'''", "command = 'old'", "env.A = 'b'", "ours.args = []"),
    *("ours = { command = 'old' }", "servers = { other = {} }", "servers.other.command = 'x'"),
]
toml_files = st.builds(
    lambda lines, newline, ending: "\n".join(lines).replace("\n", newline) + newline * ending,
    st.lists(st.sampled_from(LINES), max_size=6, unique=True),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)


def apart(text):
    document = tomllib.loads(text)
    servers = document.pop("servers", {})
    ours = servers.pop("ours", None)
    return (document, servers), ours


@fuzz
@given(toml_files | mangled(toml_files), st.sampled_from([ENTRY, None]))
def test_toml_is_refused_or_changes_in_one_table(text, value):
    try:
        servers = toml_text.parse(text).get("servers", {})
        tomllib.loads(text)
    except ValueError:
        return
    # The installer checks these before it edits.
    if not (isinstance(servers, dict) and isinstance(servers.get("ours", value and {}), dict)):
        return
    try:
        edited = toml_text.rewrite_table(text, "servers", "ours", value)
    except ValueError as error:
        assert "cannot be edited safely" in str(error)
    else:
        assert apart(edited) == (apart(text)[0], value)


@pytest.mark.timeout(30)
def test_many_comments_with_windows_line_ends_do_not_hang_the_editor():
    text = "[servers.ours]\r\n" + "# a note\r\n" * 100 + "command = 'old'\r\n"
    edited = toml_text.rewrite_table(text, "servers", "ours", ENTRY)
    assert (apart(edited)[1], edited.count("# a note")) == (ENTRY, 100)
