"""An edit changes what it was asked to, and no other byte."""

import copy
import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentd.agents.config import json_text, toml_text

values = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=12,
)
objects = st.dictionaries(st.text(max_size=2), values, max_size=4)
layouts = st.fixed_dictionaries(
    {
        "indent": st.sampled_from([None, 0, 2, 4, "\t"]),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), (" , ", " : ")]),
        "ensure_ascii": st.booleans(),
    }
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers(member)


@given(objects, objects, layouts)
def test_json_takes_any_new_value(old, new, layout):
    assert json.loads(json_text.rewrite(json.dumps(old, **layout), new)) == new


@given(objects, values, layouts, st.sampled_from(["\n", "\r\n"]), st.data())
def test_json_is_as_it_was_once_an_addition_is_removed(old, added, layout, newline, data):
    text = (json.dumps(old, **layout) + "\n").replace("\n", newline)
    new = copy.deepcopy(old)
    holder = data.draw(st.sampled_from(list(containers(new))))
    if isinstance(holder, dict):
        holder["ours"] = added
    else:
        holder.append({"ours": added})
    edited = json_text.rewrite(text, new)
    assert json.loads(edited) == new
    assert edited.count("\n") == edited.count(newline)
    assert json_text.rewrite(edited, old) == text


COMMENTED = """\
// top
{ // first
  "a": [1, /* two */ 2], // after a
  /* before b */ "b": { // inside b
  },
  "c": [/* none */],
  "d": {"e": "// no comment" /* e */ } // last
} // end
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("place", range(5))
def test_json_keeps_its_comments(place, newline):
    text = COMMENTED.replace("\n", newline)
    old = json.loads(json_text.without_comments(text))
    new = copy.deepcopy(old)
    holder = list(containers(new))[place]
    holder.update(ours=[1]) if isinstance(holder, dict) else holder.append({"ours": 1})

    edited = json_text.rewrite(text, new)
    undone = json_text.rewrite(edited, old)

    assert json.loads(json_text.without_comments(edited)) == new
    assert json.loads(json_text.without_comments(undone)) == old
    assert "} // last" in edited or "}, // last" in edited
    assert "".join(undone.split()) == "".join(text.split())


@pytest.mark.parametrize("gone", "abcd")
def test_comments_beside_a_json_member_outlast_it(gone):
    new = json.loads(json_text.without_comments(COMMENTED))
    del new[gone]
    edited = json_text.rewrite(COMMENTED, new)
    assert json.loads(json_text.without_comments(edited)) == new
    assert all(each in edited for each in ("first", "after a", "before b", "last"))


@pytest.mark.parametrize("new", [{"a": 1, "b": 2}, {"b": 2}, {}])
@pytest.mark.parametrize("end", [",}", ",\n}", " /* a, b */, // c, d\n}"])
def test_a_trailing_comma_is_not_doubled(end, new):
    edited = json_text.rewrite('{\n  "a": 1' + end, new)
    assert json.loads(json_text.without_comments(edited)) == new


def test_a_new_json_member_is_laid_out_like_its_neighbours():
    text = '{\n\t"a": [1, 2],\n\t"b": 1.0e1\n}\n'
    edited = json_text.rewrite(text, {"a": [1, 2, 3], "b": 10.0, "c": {"d": 1}})
    assert edited == '{\n\t"a": [1, 2, 3],\n\t"b": 1.0e1,\n\t"c": {\n\t\t"d": 1\n\t}\n}\n'


ENTRY = {"command": "/a b/intentd", "args": ["mcp"], "env": {"HOME": 'x"y'}}
MOVED = {"command": "/c/intentd", "args": ["mcp"], "more": 1}


def rewritten(text, value):
    return toml_text.rewrite_table(text, "servers", "ours", value)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "# only a comment",
        "a = nan",
        "a = 1\n\n\n",
        "[servers]\n",
        "[servers]\nother = { command = 'x' }\n[z]\n",
        "servers.other.command = 'x'\n",
        "servers = {other = 1}  # closed\n[z]\n",
        "a = [\n[1],\n[2],\n]\n[servers.other]\n\n# about z\n[z]\n[servers.last]\n",
        "[[s]]\n[z]\n[[s]]\n",
        "a = '''\n[servers.ours]\n'''\n",
    ],
)
def test_toml_is_as_it_was_once_the_table_is_removed(text, newline):
    text = text.replace("\n", newline)
    added = rewritten(text, ENTRY)
    assert tomllib.loads(added)["servers"]["ours"] == ENTRY
    moved = rewritten(added, MOVED)
    assert tomllib.loads(moved)["servers"]["ours"] == MOVED
    assert rewritten(added, None) == rewritten(moved, None) == text


@pytest.mark.parametrize("text", ["a = 1\r\nb = 2\n", "a = 1\nb = 2\r\n", "a = 1\r\nb = 2\nc = 3"])
def test_mixed_line_endings_stay_mixed(text):
    assert rewritten(rewritten(text, ENTRY), None) == text


@pytest.mark.parametrize(
    "ours",
    [
        '[servers.ours]\ncommand = "old"\n',
        '  [ servers . "ours" ]  # mine\n  command = "old"\n[servers.ours.env]\nA = "b"\n',
        '[servers.ours]\ncommand = "old"\n[between]\n[servers.ours.env]\nA = "b"\n',
        '[servers]\nours = { command = "old" }\n',
        '[servers]\nours.command = "old"\nours.args = []\n',
    ],
)
@pytest.mark.parametrize("value", [ENTRY, MOVED, None])
def test_the_comments_around_a_toml_table_outlast_it(ours, value):
    top, bottom = "a = 1 # top\n", "\n# about z\n[z] # z\nb = 2\n"
    edited = rewritten(top + ours + bottom, value)
    assert tomllib.loads(edited).get("servers", {}).get("ours") == value
    assert edited.startswith(top)
    assert edited.endswith("# about z\n[z] # z\nb = 2\n")
