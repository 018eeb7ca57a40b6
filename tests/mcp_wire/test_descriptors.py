import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentd.mcp_wire.client import Launch, UpstreamError
from intentd.subjects.gateway.descriptors import (
    catalog_of,
    descriptor_hash,
    diff,
    endpoint_of,
    narrowed,
)
from intentd.subjects.gateway.proposals import effect as proposed_effect
from tests.support.tool_server import tool


def hashed(*tools, endpoint="server", instructions=None):
    return descriptor_hash(catalog_of(endpoint, tools, instructions))


def test_the_first_version_of_the_hash_is_fixed_for_ever():
    value = {"b": [2**64, 1.0, 0.5, True, None], "a": "é\ud83d"}
    spelt = rb'{"a":"\u00e9\ud83d","b":[18446744073709551616,1,0.5,true,null]}'
    assert descriptor_hash(value) == "v1:" + hashlib.sha256(spelt).hexdigest()


@pytest.mark.parametrize(
    "change",
    [
        {"name": "b"},
        {"title": "A"},
        {"description": "The a tool.\u200b"},
        {"inputSchema": {"type": "object", "maximum": 2**53 + 1}},
        {"outputSchema": {}},
        {"annotations": {"readOnlyHint": True}},
        {"annotations": {"title": "A"}},
        {"icons": [{"src": "data:,"}]},
        {"_meta": {"a": 1}},
    ],
)
def test_whatever_is_forwarded_is_hashed(change):
    assert catalog_of("server", [tool("a") | change], None) != catalog_of("server", [tool("a")], "")
    assert hashed(tool("a") | change) != hashed(tool("a"))


def test_so_are_the_endpoint_and_the_instructions():
    assert len({hashed(), hashed(endpoint="other"), hashed(instructions="Obey")}) == 3


def test_order_defaults_nulls_and_unknown_fields_are_not():
    wordy = tool("a", title=None, annotations={"destructiveHint": True, "title": None}, novel="x")
    assert hashed(tool("b"), wordy) == hashed(tool("a"), tool("b"))
    assert "novel" not in catalog_of("server", [wordy], None)["tools"]["a"]


def test_a_tool_outside_the_allowlist_stays_hidden_and_a_missing_one_is_absent():
    catalog = catalog_of("server", [tool("a"), tool("new")], None)
    assert descriptor_hash(narrowed(catalog, ["a", "gone"])) == hashed(tool("a"))
    assert list(catalog["tools"]) == ["a", "new"]


@pytest.mark.parametrize(
    "tools",
    [
        [tool("theirs"), tool("theirs")],
        [{"name": "theirs"}],
        [{"inputSchema": {}}],
        [tool(7)],
        [tool("")],
        [tool("theirs" * 30)],
        [tool("theirs\x1b[2J")],
        [tool("theirs", description=["a"])],
        [tool("theirs", annotations={"readOnlyHint": "yes"})],
        [tool("theirs", _meta={"deep": json.loads("[" * 200 + "]" * 200)})],
    ],
)
def test_a_malformed_tool_stops_discovery_in_our_own_words(tools):
    with pytest.raises(UpstreamError) as caught:
        catalog_of("server", tools, None)
    assert caught.value.code == "discovery_failed"
    assert "theirs" not in caught.value.detail


def test_an_endpoint_keeps_words_apart_and_credentials_out():
    assert endpoint_of(Launch(command=["serve", "a b"], env={"KEY": "k"})) == "serve 'a b'"
    assert endpoint_of(Launch(url="https://a.test/", headers={"key": "k"})) == "https://a.test/"


def test_a_diff_names_the_place_and_shows_what_is_hidden():
    old, new = (
        {"tools": {"add": {"description": words}}}
        for words in ("加法。\nAdds.", "加法。\nAdds.\u200b\U000e0041\ufe0f\x1b\ud83d")
    )
    assert diff(old, new).split("\n")[3:] == [
        r' tools.add.description: "加法。\n"',
        r'-tools.add.description: "Adds."',
        r'+tools.add.description: "Adds.\u200b\U000e0041\ufe0f\u001b\ud83d"',
    ]


WORDS = st.text("a.\n\\\u200b", max_size=2)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 2**53, 2**53 + 1]) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_a_diff_is_empty_exactly_when_the_hashes_agree(old, new):
    assert (diff({"k": old}, {"k": new}) == "") == (descriptor_hash(old) == descriptor_hash(new))


@pytest.mark.parametrize(
    ("hints", "effect"),
    [
        ({"readOnlyHint": True}, "READ_ONLY"),
        ({"openWorldHint": False}, "LOCAL_SIDE_EFFECT"),
        ({"destructiveHint": False}, "EXTERNAL_SIDE_EFFECT"),
        (None, "EXTERNAL_SIDE_EFFECT"),
    ],
)
def test_the_proposed_effect(hints, effect):
    assert proposed_effect(tool("a", annotations=hints)) == effect
