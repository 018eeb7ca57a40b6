"""What comes over a wire: JSON, intents, APML, MCP messages and a host's chunks."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from xml.sax.saxutils import escape

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intentd.mcp_wire.client import UpstreamError, wire
from intentd.protocol import apml
from intentd.protocol.decoding import MAX_CONTAINERS, parse_json, to_intent, validate
from intentd.protocol.gateway import Chunk
from intentd.protocol.intents import BODIES, Envelope
from intentd.protocol.problems import Refusal
from intentd.settings import GatewaySettings
from intentd.subjects.gateway.streams import StreamBroken, Streams
from tests.proof import effort
from tests.proof.parsers.mangling import json_values, mangled, soup
from tests.support.refusals import check_refusal, refused

fuzz = effort.examples(60, 5000)


def depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


def unless_refused(read, *arguments):
    try:
        return read(*arguments)
    except Refusal as refusal:
        check_refusal(refusal)
        assert len(msgspec.json.encode(refusal.to_problem())) < 4000
        return None


@fuzz
@given(json_values, st.integers(1, 4), st.booleans())
def test_json_is_read_as_it_was_written_unless_it_is_too_deep(value, limit, in_ascii):
    raw = json.dumps([value], ensure_ascii=in_ascii).encode()
    assert unless_refused(parse_json, raw, limit) == ([value] if depth(value) < limit else None)


def test_only_brackets_outside_text_count_toward_the_limit():
    most = ['\\"[{' * MAX_CONTAINERS, *[[]] * (MAX_CONTAINERS - 1)]
    assert parse_json(json.dumps(most).encode(), 32) == most
    with refused("too_large"):
        parse_json(json.dumps([*most, {}]).encode(), 32)


@fuzz
@given(mangled(json_values.map(lambda value: json.dumps([value]).encode())))
def test_broken_json_is_refused_or_read_as_python_reads_it(raw):
    if (value := unless_refused(parse_json, raw, 32)) is not None:
        assert value == json.loads(raw)


@fuzz
@given(st.data(), st.sampled_from(list(BODIES)))
def test_any_value_in_any_field_of_an_intent_is_taken_or_refused(data, kind):
    def fields_of(shape):
        names = st.sampled_from(shape.__struct_encode_fields__) | st.text(max_size=3)
        return data.draw(st.dictionaries(names, json_values, max_size=2))

    sent = {"kind": kind, "body": fields_of(BODIES[kind])} | fields_of(Envelope)
    if intent := unless_refused(lambda: to_intent(validate(sent, Envelope))):
        assert sent["kind"] == intent.body.KIND


prompts = st.text(st.characters(exclude_categories=("Cc", "Cs", "Cn")), max_size=10)
hooks = st.lists(st.tuples(st.integers(1, 10**9), prompts), max_size=3)


def in_apml(wanted):
    return '<message id="m">Later.</message>' + "\n".join(
        f'<time-hook id="h"><delay-ms>{delay}</delay-ms><effect kind="follow-up-turn">'
        f"<prompt-text>{escape(prompt)}</prompt-text></effect></time-hook>"
        for delay, prompt in wanted
    )


@fuzz
@given(hooks)
def test_apml_gives_the_hooks_that_were_written(wanted):
    found = apml.hooks_in(in_apml(wanted), None)
    assert [each["params"] for each in found] == [{"prompt": text.strip()} for _, text in wanted]
    delays = [each["schedule"]["after_seconds"] * 1000 for each in found]
    assert delays == pytest.approx([delay for delay, _ in wanted])


MARKUP = soup(
    *("<event-hook>", "</event-hook>", "<action>", "</action>", "</answer>", "<answer>"),
    *('<event-user-idle idle-for="2m"/>', "<event-chat-ended/>", '<effect kind="remind"/>'),
    *("<![CDATA[", "]]>", "<!--", "-->", "<?x?>", "<!DOCTYPE a>", "&amp;", "&#0;", "&a;"),
    most=6,
)


@fuzz
@given(mangled(hooks.map(in_apml), MARKUP) | MARKUP, st.sampled_from([None, "th-1"]))
def test_broken_apml_is_refused_or_gives_no_more_hooks_than_it_has(text, thread_id):
    found = unless_refused(apml.hooks_in, text, thread_id) or []
    assert len(found) <= text.count("<time-hook") + text.count("<event-hook")


def objects(*names, values=json_values):
    return st.fixed_dictionaries({}, optional=dict.fromkeys(names, values))


parts = json_values | objects("code", "message", "data", "content", "resultType", "_meta")
messages = objects("jsonrpc", "id", "method", "result", "error", values=parts).map(
    lambda message: json.dumps(message).encode()
)


@fuzz
@given(
    messages | mangled(messages, st.sampled_from([b"\\ud83d", b"\xff", b"NaN", b"9e999", b"\0"]))
)
def test_what_an_mcp_server_sends_is_garbled_or_can_be_stored(line):
    with suppress(UpstreamError):
        for message in wire.decoded(line):
            kept = message if "method" in message else wire.result_of("tools/call", message)
            assert msgspec.json.decode(msgspec.json.encode(kept)) == kept


@fuzz
@given(st.lists(st.text(max_size=5), min_size=1, max_size=5), st.integers(0, 1), st.data())
def test_chunks_give_their_whole_only_if_all_came_in_order(pieces, first, data):
    whole = "".join(pieces).encode()
    chunks = [Chunk(request_id="r", seq=seq, data=text) for seq, text in enumerate(pieces, first)]
    chunks[-1].sha256 = sha256(whole).hexdigest()
    arrived = data.draw(st.just(chunks) | st.lists(st.sampled_from(chunks), max_size=6))
    streams, taken = Streams(GatewaySettings()), None
    with suppress(StreamBroken):
        for chunk in arrived:
            if (taken := streams.take("host", chunk, datetime.now(UTC))) is not None:
                break
    assert taken == whole if arrived == chunks else taken in (None, whole)
