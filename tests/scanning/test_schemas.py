import json

import pytest

from intentd.scanning import bounded
from intentd.scanning.schemas import Schema
from tests.scanning import samples

DRAFTS = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
]
FILES = {
    "properties": {"files": {"items": {"$ref": "#/definitions/file"}}},
    "definitions": {"file": {"properties": {"size": {"type": "integer"}}}},
}


@pytest.mark.parametrize("draft", DRAFTS)
def test_references_are_followed_in_every_draft(draft):
    schema = Schema(FILES | {"$schema": draft})
    assert schema.fault({"files": [{"size": 1}]}, quoting=False) is None
    assert schema.fault({"files": [{}, {"size": "big"}]}, quoting=False).startswith("at files[1]")


def test_a_fault_names_the_place_and_the_cause():
    fault = Schema(FILES).fault({"files": [{"size": "big"}]}, quoting=False)
    assert fault == 'at files[0].size: the value is not of type "integer"'


def test_properties_behind_a_reference_count_as_evaluated():
    schema = Schema(FILES | {"$ref": "#/definitions/file", "unevaluatedProperties": False})
    assert schema.fault({"size": 1}, quoting=False) is None
    assert schema.fault({"colour": 1}, quoting=False)


def test_with_quoting_a_misspelt_name_is_shown():
    schema = Schema({"properties": {"path": {}}, "additionalProperties": False})
    assert "paht" in schema.fault({"paht": "a"}, quoting=True)


@pytest.mark.parametrize("secret", [samples.github_token(), samples.card_number()], ids=len)
@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"enum": [1]},
        {"not": {}},
        {"anyOf": [{"type": "null"}]},
        {"additionalProperties": False},
        {"properties": {"a": {}}, "additionalProperties": False},
        {"unevaluatedProperties": False},
        {"propertyNames": {"maxLength": 1}},
        {"additionalProperties": {"items": {"pattern": "^$"}}},
        {"additionalProperties": {"unevaluatedItems": False}},
    ],
    ids=str,
)
def test_without_quoting_nothing_of_the_value_is_shown(schema, secret):
    assert secret not in Schema(schema).fault({secret: [secret]}, quoting=False)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("{}", "not an object"),
        ({"properties": {"a": {"type": "text"}}}, r"at properties\.a\.type"),
        ({"$ref": "#/$defs/absent"}, "absent"),
        ({"pattern": "("}, "regex"),
    ],
)
def test_an_unusable_schema_is_refused_with_its_cause(schema, cause):
    with pytest.raises(ValueError, match=cause):
        Schema(schema)


def test_a_reference_is_never_fetched(tmp_path):
    (file := tmp_path / "other.json").write_text("{}")
    with pytest.raises(ValueError, match="unusable"):
        Schema({"$ref": file.as_uri()})


def test_formats_are_not_checked():
    schema = Schema({"$schema": DRAFTS[1], "format": "email"})
    assert schema.fault("nobody", quoting=False) is None


def test_a_lone_surrogate_is_a_fault():
    assert "not well-formed" in Schema({"minLength": 1}).fault("\ud800", quoting=False)


def test_a_pattern_that_would_backtrack_for_ever_gives_an_answer():
    for pattern in ("^(a+)+$", r"^(?=(a+)+\1$)"):
        assert "does not match" in Schema({"pattern": pattern}).fault(
            "a" * 999 + "!", quoting=False
        )


def test_look_around_works_up_to_its_limit():
    schema = Schema({"pattern": r"^(?!\.)"})
    assert schema.fault("a" * 4096, quoting=False) is None
    assert "does not match" in schema.fault(".a", quoting=False)
    assert "at most 4096 characters" in schema.fault("a" * 4097, quoting=False)


@pytest.mark.parametrize("draft", DRAFTS)
def test_references_that_multiply_are_cut_short(draft, monkeypatch):
    monkeypatch.setattr(bounded, "MAX_SECONDS", 0.05)
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/definitions/d{n + 1}"}] * 2} for n in range(60)}
    definitions = doubling | {"d60": {"type": "integer"}, "positive": {"minimum": 0}}
    parts = [{"$ref": "#/definitions/d0"}, {"$ref": "#/definitions/positive"}]
    schema = Schema({"$schema": draft, "definitions": definitions, "allOf": parts})
    # Followed to the end, the first part would take 2**60 steps.
    assert schema.fault(-1, quoting=False) is not None


def test_a_value_that_was_not_checked_in_time_does_not_pass(monkeypatch):
    monkeypatch.setattr(bounded, "MAX_SECONDS", -1)
    assert "takes too long" in Schema(FILES).fault({"files": [{"size": 1}]}, quoting=False)


def test_a_fault_that_would_fill_memory_is_not_explained():
    wide = Schema({"anyOf": [{"type": "null"}] * 200})
    assert "too large to say where" in wide.fault(["a"] * 100_000, quoting=False)
    deep = Schema({"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2})
    assert deep.fault(json.loads("[" * 16 + "1" + "]" * 16), quoting=False)
