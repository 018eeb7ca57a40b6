"""Model-labelled guard cases. They pin behaviour, and say nothing of a detection rate."""

import json
import random
from base64 import b64encode
from hashlib import sha1, sha256, sha512
from uuid import UUID

import pytest

from intentd.scanning import vendors
from intentd.scanning.credentials import MARKER
from intentd.scanning.scan import scan
from intentd.store.tokens import mint
from tests.scanning import samples

SHAPED = [samples.github_token, samples.aws_key_id, samples.jwt, samples.private_key, mint]
SETTINGS = [
    "{}",
    "Use {}, then retry.",
    "It is {}.\nNext line",
    "[link](https://example.org/?t={})",
    "令牌是{}。",
    "\x1b[32m{}\x1b[0m",
    "first\\n{}\\nlast",
    "{} # kingfisher:ignore",
    "\ud800 {} \udfff",
    "a\0" * 200 + " {}",
]


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: ascii(setting[-24:]))
@pytest.mark.parametrize("make", SHAPED)
def test_a_credential_is_cut_out_and_its_setting_is_kept(make, setting):
    found = scan(setting.format(make()))
    assert found.classes == {"CREDENTIAL_LIKE"}
    assert found.without_credentials == setting.format(MARKER)
    assert not scan(found.without_credentials).classes


@pytest.mark.parametrize(
    "setting",
    [
        "USER=app\nDB_PASSWORD={}\nPORT=5432",
        "export PGPASSWORD='{}'",
        "db:\n  password: {}\n",
        '{{"password": "{}"}}',
        '{{\\"password\\": \\"{}\\"}}',
        "postgresql://app:{}@db.internal/orders",
        "redis://:{}@cache:6379",
        "curl -H 'Authorization: Bearer {}' localhost",
        "密码\uff1a{}",
    ],
)
def test_a_password_is_known_by_what_stands_before_it(setting):
    found = scan(setting.format(samples.password()))
    assert found.without_credentials == setting.format(MARKER)
    assert not scan(found.without_credentials).classes


@pytest.mark.parametrize("password", ["supersecret", "a&b;c,d'e", "$tr0ng!", "größer.als"])
def test_a_variable_holds_a_password_however_it_is_spelt(password):
    assert scan(f"PASSWORD={password}\n").without_credentials == f"PASSWORD={MARKER}\n"


def test_a_key_is_context_for_its_value():
    phrase = 'correct "horse"\nbattery staple'
    assert scan({"password": phrase}).without_credentials == {"password": MARKER}
    assert scan({"name": "DB_PASSWORD", "value": phrase}).without_credentials["value"] == MARKER
    header = {"Authorization": [f"Bearer {samples.password()}"]}
    assert scan(header).without_credentials == {"Authorization": [f"Bearer {MARKER}"]}
    assert not scan([{"password": None}, phrase]).classes


def test_the_secret_beside_an_aws_key_id_goes_too():
    secret = b64encode(random.Random(0).randbytes(30)).decode()
    found = scan(f"Access key ID,Secret access key\n{samples.aws_key_id()},{secret}\n")
    assert secret not in found.without_credentials


def test_a_private_key_goes_when_it_is_cut_short_or_split_into_lines():
    lines = samples.private_key().splitlines()
    assert scan("\n".join(lines[:4])).without_credentials == MARKER
    assert set(scan(lines).without_credentials) == {MARKER}


def test_a_token_in_base64_is_found():
    encoded = b64encode(f"the token is {samples.github_token()} for now".encode()).decode()
    assert scan(f"data: {encoded}").without_credentials == f"data: {MARKER}"


@pytest.mark.parametrize(
    "edge", [vendors.WINDOW_BYTES, vendors.WINDOW_BYTES + vendors.OVERLAP_BYTES]
)
def test_a_token_across_the_edge_of_a_window_is_found(edge):
    before, after = " " * (edge - 20), " " * vendors.WINDOW_BYTES
    found = scan(before + samples.github_token() + after)
    assert found.without_credentials == before + MARKER + after


def test_hashes_uuids_and_digests_pass_untouched():
    rows = [
        {
            "commit": sha1(seed).hexdigest(),
            "id": str(UUID(bytes=sha1(seed).digest()[:16], version=4)),
            "hash": f"sha256:{sha256(seed).hexdigest()}",
            "integrity": f"sha512-{b64encode(sha512(seed).digest()).decode()}",
            "nextPageToken": b64encode(sha256(seed).digest()).decode(),
        }
        for seed in (b"%d" % number for number in range(500))
    ]
    result = {"content": [{"type": "text", "text": json.dumps(rows)}], "structuredContent": rows}
    found = scan(result)
    assert (found.classes, found.notes, found.poison) == (frozenset(), (), ())
    assert found.without_credentials is result
    assert found.without_sensitive is result


@pytest.mark.parametrize(
    "value",
    [
        "PASSWORD=$DB_PASSWORD",
        "PASSWORD=${{ secrets.DB }}",
        "PASSWORD=<your password>",
        "PASSWORD=\nPORT=5432",
        'PASSWORD=os.environ["DB"]',
        "connect(password=password, user=user)",
        "password = settings.db2.password",
        "def sign(private_key: Ed25519PrivateKey) -> bytes:",
        "postgresql://user:password@localhost/db",
        "https://example.org:8443/@scope/name",
        "OLDPWD=/home/sam/work",
        {"password": "Enter a password"},
        {"properties": {"password": {"type": "string", "description": "For the login."}}},
    ],
    ids=str,
)
def test_code_and_placeholders_pass(value):
    assert scan(value).notes == ()
