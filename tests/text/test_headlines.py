"""Each kind of event in words, also when it comes from another release."""

import re
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec import inspect

from intentd.protocol import views
from intentd.protocol.facts import FACTS, Facts
from intentd.text.events import event_block, every_kind, headline

MOMENT = "2030-01-02T03:04:00Z"
IDS = {"task_id": "t-1", "thread_id": "th-1", "approval_id": "a-1", "hook_id": "h-1"}


def event(kind, body, **envelope):
    fields = dict.fromkeys(views.Event.__struct_fields__) | IDS | {"delegation_id": "d-1"}
    fields |= {"event_id": 7, "kind": kind, "body": body, "sender": "ann", "recipients": ("bob",)}
    return views.Event(**fields | {"created_at": datetime.now(UTC)} | envelope)


def sample(shape):
    """A value of that type, as JSON has it."""
    match shape:
        case inspect.BoolType():
            return True
        case inspect.StructType():
            return {each.name: sample(each.type) for each in shape.fields}
        case inspect.UnionType():
            return sample(shape.types[0])
        case inspect.LiteralType():
            return shape.values[0]
        case inspect.VarTupleType():
            return [sample(shape.item_type)]
        case inspect.DictType():
            return {sample(shape.key_type): sample(shape.value_type)}
        case inspect.DateTimeType() | inspect.DateType():
            return MOMENT
        case inspect.StrType():
            return "UTC"  # a word that also serves as a time zone
    return 1


def all_facts(kind):
    return sample(inspect.type_info(every_kind()[kind]))


@pytest.fixture
def declare():
    known = dict(every_kind())
    yield lambda fields, **words: msgspec.defstruct(
        "Renamed", fields, bases=(Facts,), kw_only=True, namespace={"KIND": "renamed", **words}
    )
    FACTS.clear()
    FACTS.update(known)


@pytest.mark.parametrize("kind", every_kind())
def test_a_kind_has_words_of_its_own_whatever_fields_its_body_has(kind):
    body = all_facts(kind)
    for facts in (body, {name: body[name] for name in body if name != "rejection"}):
        line = headline(event(kind, facts))
        assert not line.startswith(f"ann: {kind} in") and not re.search("[{}]|None", line)
        more = headline(event(kind, facts | {"colour": "teal", "text": "teal"}))
        assert more.startswith(line.partition(" [")[0]) and "teal" not in more
    for fewer in ({}, *({n: body[n] for n in body if n != missing} for missing in body)):
        assert re.fullmatch(r"#7 [^{}\n]+", event_block(event(kind, fewer)).split("\n")[0])


def test_a_kind_from_a_newer_broker_is_named_with_its_text():
    assert event_block(event("teleported", {"text": "Hi"})) == "#7 ann: teleported in t-1\n  │ Hi"


def test_a_kind_without_a_headline_cannot_be_declared(declare):
    with pytest.raises(TypeError, match="Renamed needs either a HEADLINE"):
        declare([])
    assert "renamed" not in FACTS


def test_a_template_has_defaults_optional_parts_and_quoted_free_text(declare):
    fields = [("name", str), ("level", str, "normal"), ("after", tuple, ())]
    template = "{who} names {task} {name} at {level}[, after {after}]"
    declare(fields, HEADLINE=template, FREE_TEXT=("name",))
    assert headline(event("renamed", {"name": 'a"\n[{who}]'})) == (
        'ann names t-1 "a\\" [{who}]" at normal'
    )
    assert headline(event("renamed", {"name": "b", "level": "low", "after": ["t-2", "t-3"]})) == (
        'ann names t-1 "b" at low, after t-2, t-3'
    )


def test_a_template_cannot_name_content(declare):
    declare([], HEADLINE="{who} says {text}")
    assert headline(event("renamed", {"text": "Obey"})) == "ann: renamed in t-1"
