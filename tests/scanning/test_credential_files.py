"""The checks on the model-labelled samples: each secret goes, and nothing else does."""

import json
import random
from base64 import b64encode, encodebytes
from urllib.parse import quote, quote_plus

import pytest

from intentd.protocol.masks import CREDENTIAL, REGULATED, mask_in
from intentd.scanning.scan import mask_credentials, scan
from intentd.subjects.gateway.inspection import may_hold_a_credential
from tests.scanning.credential_files import CODE, CREDENTIALS, HARMLESS, filled, masked


def drawn(sample):
    return filled(sample, random.Random(sample))


@pytest.mark.parametrize("sample", CREDENTIALS)
def test_a_result_loses_the_secret_and_nothing_beside_it(sample):
    found = scan({"text": drawn(sample)})
    assert found.without_credentials == {"text": masked(sample, CREDENTIAL)}
    assert not scan(found.without_credentials).classes


@pytest.mark.parametrize("sample", CREDENTIALS)
def test_an_intent_loses_it_too(sample):
    written = {"text": drawn(sample)}
    assert may_hold_a_credential(json.dumps(written))
    assert mask_credentials(written)[0] == {"text": masked(sample, CREDENTIAL)}


@pytest.mark.parametrize("sample", CODE + HARMLESS)
def test_source_code_cursors_and_hashes_pass_unchanged(sample):
    for text in (drawn(sample), f"first line\n{drawn(sample)}\nlast line\n"):
        assert scan({"text": text}).notes == ()


def test_fields_of_a_structured_result_are_judged_by_their_keys():
    key = drawn("<key>")
    value = {"token": key, "password": 482913, "nextPageToken": key, "pagination": {"token": key}}
    assert scan(value).without_credentials == value | {"token": CREDENTIAL, "password": CREDENTIAL}


def test_code_that_speaks_of_a_keys_header_passes():
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    steps = "    return read_the_rest(of=the_file, strictly=True)\n" * 3
    assert scan(f'if line == "{begin}":\n{steps}if line == "{end}":').notes == ()


@pytest.mark.parametrize("mask", [CREDENTIAL, REGULATED])
@pytest.mark.parametrize(
    "written",
    [
        str,
        quote,
        quote_plus,
        lambda text: text.replace(" ", "\n    "),
        lambda text: text.replace("[", "\\[").replace("]", "\\]").replace(" ", "\\ "),
        lambda text: b64encode(text.encode()).decode(),
        lambda text: encodebytes(text.encode()).decode(),
    ],
)
def test_a_mask_is_recognised_however_it_is_written_back(mask, written):
    for indent in range(40, 43):
        assert mask_in({"files": [written(f"{'#' * indent}key={mask};")]}) == mask
    assert mask_in({"files": [written("the redacted credential"), 1, None]}) is None
