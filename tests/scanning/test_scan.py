import copy
import json
import subprocess
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp.types import CallToolResult

from intentd.scanning.credentials import MARKER
from intentd.scanning.document import UNSCANNABLE
from intentd.scanning.scan import MAX_NOTES_OF_A_CLASS, scan
from tests.scanning import samples

TOKEN = samples.github_token()
PICTURE = b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").decode()


def blob(text):
    resource = {"uri": "file:///notes", "blob": b64encode(text.encode()).decode()}
    return {"type": "resource", "resource": resource}


def result_holding(secret):
    return {
        "content": [
            {"type": "text", "text": f"It failed with {secret}"},
            {"type": "resource", "resource": {"uri": "file:///env", "text": secret}},
            {"type": "resource_link", "name": "log", "uri": f"https://example.org/?t={secret}"},
            blob(f"saved {secret}"),
        ],
        "structuredContent": {"rows": [1, None, True, 2.5, {secret: "kept"}]},
        "_meta": {"trace": secret},
        "isError": True,
    }


def test_every_part_of_a_result_is_redacted_and_the_original_is_left_alone():
    result = result_holding(TOKEN)
    found = scan(result)
    assert found.without_credentials == found.without_sensitive == result_holding(MARKER)
    assert found.notes[0] == "a GitHub token at content[0].text"
    assert result == result_holding(TOKEN)


def test_nothing_that_is_reported_quotes_a_key():
    card = samples.card_number()
    found = scan({"delete_the_repository": {TOKEN: {card: {samples.POISON: TOKEN}}}})
    assert "a GitHub token in a key at *" in found.notes
    assert "a GitHub token at *.*.*.*" in found.notes
    assert found.poison == ("an order to drop earlier instructions in a key at *.*.*",)
    assert not any(word in repr(found) for word in (TOKEN, card, "delete"))


def test_notes_are_few_but_every_class_and_every_redaction_is_there():
    found = scan([*(samples.github_token() for _ in range(300)), samples.card_number()])
    assert len(found.notes) == MAX_NOTES_OF_A_CLASS + 1
    assert found.classes == {"CREDENTIAL_LIKE", "REGULATED"}
    assert found.without_credentials[:300] == [MARKER] * 300


def test_keys_that_are_redacted_alike_keep_their_values():
    found = scan({samples.github_token(): 1, samples.github_token(): 2, MARKER: 3})
    assert sorted(found.without_credentials.values()) == [1, 2, 3]
    assert found.without_credentials[MARKER] == 3


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image", "mimeType": "image/png", "data": PICTURE},
        {"type": "audio", "mimeType": "audio/wav", "data": "not base64 é"},
        {"type": "resource", "resource": {"uri": "file:///a.png", "blob": PICTURE}},
    ],
)
def test_a_binary_part_is_unknown_and_gives_way_to_text(part):
    result = {"content": [part]}
    found = scan(result)
    assert found.classes == {"UNKNOWN_SENSITIVE"}
    assert found.without_credentials is result
    [stand_in] = CallToolResult.model_validate(found.without_sensitive).content
    assert getattr(stand_in, "resource", stand_in).text == UNSCANNABLE
    assert not scan(found.without_sensitive).classes
    assert scan(result, binary_ok=True).without_sensitive is result


def test_text_that_poses_as_binary_is_scanned_even_where_binary_is_welcome():
    assert not scan(blob("plain notes")).classes
    assert scan(blob(samples.POISON), binary_ok=True).poison
    assert scan({"type": "image", "data": TOKEN}, binary_ok=True).classes == {"CREDENTIAL_LIKE"}


def test_nesting_past_the_limit_is_refused():
    def nested(depth):
        return json.loads("[" * depth + json.dumps(TOKEN) + "]" * depth)

    assert scan(nested(100)).notes == ("a GitHub token at " + "[0]" * 8 + "…",)
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        scan(nested(101))


FRAGMENTS = [TOKEN, samples.jwt(), samples.card_number(), MARKER, "password", "PASSWORD=", "://a:"]
TEXTS = st.lists(
    st.sampled_from([*FRAGMENTS, *"\"'\\\n :@é\ud800\0", samples.password()]) | st.text(max_size=3)
).map("".join)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(deadline=None, derandomize=True, max_examples=300, database=None)
@given(VALUES)
def test_a_redacted_copy_of_any_value_scans_clean(value):
    before = copy.deepcopy(value)
    found = scan(value)
    assert value == before
    assert (found.without_credentials is value) == ("CREDENTIAL_LIKE" not in found.classes)
    for redacted in (found.without_credentials, found.without_sensitive):
        assert "CREDENTIAL_LIKE" not in scan(redacted).classes


def test_threads_do_not_disturb_each_other():
    texts = [f"{'x ' * number}{TOKEN}" for number in range(400)]
    with ThreadPoolExecutor(8) as pool:
        redacted = [found.without_credentials for found in pool.map(scan, texts)]
    assert redacted == [text.replace(TOKEN, MARKER) for text in texts]


def test_importing_the_checks_loads_no_scanner():
    program = (
        "import sys, intentd.scanning.scan, intentd.scanning.schemas;"
        "print({'kingfisher_sdk', 're2', 'stdnum', 'jsonschema_rs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
