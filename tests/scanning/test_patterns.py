"""A schema's patterns, and the conversion of text, against what JavaScript and JSON say."""

import json
import subprocess

import pytest

from intentd.scanning.schemas import Schema
from tests.isolation import TOOLS, require_program

PATTERNS = [
    *(r"^[\w-.]+$", r"^[.-\w]+$", r"^[a-z-0-9]+$", r"^[+--]$", r"^\d+$", r"^\w+$", r"^\s$"),
    *(r"^[^\W_]+$", r"^\S+$", r"^[[a]+$", r"^[a&&b]+$", r"^[a~~]+$", r"^[^]$", r"^[]a$", r"^.$"),
    *(r"^{a}$", r"^a{,2}$", r"^a{2}$", r"^a]$", r"^\/\-\_\:$", r"^\<a\>$", r"\ba\b", r"a\B"),
    *(r"^[\u4e00-\u9fa5]+$", r"^\x41\cJ?$", r"^[\b]$", r"^(?!-)[\w-.]+$", r"^(?<x>a)\k<x>$"),
    *(r"^(a)\1$", r"^\ud83d\ude00$", r"^[\u0000-\uffff]+$", r"^\a\z$", r"^(?=.*\d)\b\w+$", r"^a$"),
]
TEXTS = [
    *("a", "aa", "a-b.c", "-a", "a b", "é", "aé", "٣", "12", "_", ",", "[", "&", "~", "\n", "\r"),
    *("\ufeff", "\x85", "{a}", "a{,2}", "a]", "/-_:", "<a>", "笔记", "A", "A\n", "\b", "az", "a\n"),
]
ASK_NODE = """
const [patterns, texts] = JSON.parse(require("fs").readFileSync(0));
console.log(JSON.stringify(patterns.map(p => texts.filter(t => new RegExp(p).test(t)))));
"""


def fits(schema, value):
    return Schema(schema).fault(value, quoting=False) is None


@pytest.mark.programs
def test_a_pattern_means_what_it_does_in_javascript():
    node = require_program(str(TOOLS / "bin" / "node"))
    said = subprocess.check_output(
        [node, "-e", ASK_NODE], input=json.dumps([PATTERNS, TEXTS]).encode()
    )

    ours = {each: [text for text in TEXTS if fits({"pattern": each}, text)] for each in PATTERNS}

    assert ours == dict(zip(PATTERNS, json.loads(said), strict=True))


def test_so_does_the_pattern_of_a_key():
    schema = {"patternProperties": {r"^[\w-.]+$": {}}, "additionalProperties": False}

    assert (fits(schema, {"a-b.c": 1}), fits(schema, {"a b": 1})) == (True, False)


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        ({"type": "number"}, "-1.5e2", -150.0),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "7", 7),
        ({"$ref": "#/$defs/n"}, "7", 7),
        ({"type": "array", "items": {"type": "boolean"}}, ["true", "false"], [True, False]),
        ({"enum": [1, 2]}, "2", 2),
        *(
            ({"type": "number"}, x, x)
            for x in ("", " 1", "01", "0x1", "1_0", "NaN", "1e999", "\u0661")
        ),
        ({"type": "boolean"}, "True", "True"),
        ({"type": "boolean"}, "1", "1"),
        ({"type": ["string", "integer"]}, "1", "1"),
        ({"type": "array"}, "[1]", "[1]"),
        ({"type": "null"}, "null", "null"),
        ({"type": "string"}, 1, 1),
        ({}, "1", "1"),
    ],
)
def test_only_text_that_spells_a_wanted_number_or_boolean_is_converted(schema, sent, meant):
    whole = Schema({"properties": {"a": schema}, "$defs": {"n": {"type": "integer"}}})

    converted, places = whole.converted({"a": sent})

    assert (json.dumps(converted["a"]), bool(places)) == (json.dumps(meant), sent != meant)
