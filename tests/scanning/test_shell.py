"""A mask in a request hides nothing that a shell would run."""

import random
import subprocess

import pytest

from intentd.protocol.masks import CREDENTIAL
from intentd.scanning.scan import mask_credentials, scan
from tests.scanning import samples

COMMANDS = [
    "echo postgres://app:Xk39fjq2{}@db/orders",
    "echo 'postgres://app:Xk39fjq2{}@db/orders'",
    'echo "postgres://app:Xk39fjq2{}@db/orders"',
    "PGPASSWORD=Xk39fjq2{} true",
    "PGPASSWORD='Xk39fjq2{}' true",
    'PGPASSWORD="Xk39fjq2{}" true',
    "eval PGPASSWORD='Xk39fjq2{}' true",
    "PGPASSWORD='Xk39fjq2{}'; eval $PGPASSWORD",
    "sh -c 'PGPASSWORD=Xk39fjq2{} true'",
    "echo --password 'Xk39fjq2{}'",
    'echo {{"password": "Xk39fjq2{}"}}',
    "echo Cookie: sid=Xk39fjq2Lm40zPq7{}",
]
ENDINGS = [
    *("$(mark)", "`mark`", ";mark;", "|mark;", "&&mark;", "&mark;", "\nmark\n", " mark "),
    *("';mark;'", '";mark;"', "<(mark)", "${x:-$(mark)}", "\\';mark;"),
]


def shown(command):
    return mask_credentials({"command": command})[0]["command"]


def test_whatever_a_real_shell_runs_is_still_shown(tmp_path):
    program = tmp_path / "mark"
    program.write_text("#!/bin/sh\n: > ran\n")
    program.chmod(0o700)
    ran, hidden = 0, []
    for command in (each.format(ending) for each in COMMANDS for ending in ENDINGS):
        environment = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        subprocess.run(["bash", "-c", command], cwd=tmp_path, env=environment, capture_output=True)
        if (tmp_path / "ran").exists():
            (tmp_path / "ran").unlink()
            ran += 1
            hidden += [] if "mark" in shown(command) else [command]
    assert ran > 60
    assert hidden == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("psql postgres://app:Xk39fjq2;reboot@db", "psql postgres://app:#;reboot@db"),
        ("psql postgres://app:Xk39&fJq2@db", "psql postgres://app:#&#@db"),
        ("psql postgres://app:pa$$w0rd!@db", "psql postgres://app:#@db"),
        ("cd api && psql 'postgres://app:Xk;3(9&f@db'", "cd api && psql 'postgres://app:#@db'"),
        ("export DB_PASSWORD='a b;c&d' && make", "export DB_PASSWORD='#' && make"),
        ("ssh db DB_PASSWORD='abcd;reboot'", "ssh db DB_PASSWORD='#;reboot'"),
        ("DB_PASSWORD=abcd1>notes.txt", "DB_PASSWORD=#>notes.txt"),
        ("curl https://a:bcde$AWS_KEY@host", "curl https://a:#$AWS_KEY@host"),
        ("DB_PASSWORD=reboot; $DB_PASSWORD", "DB_PASSWORD=reboot; $DB_PASSWORD"),
        ("DB_PASSWORD= ./wipe2024", "DB_PASSWORD= ./wipe2024"),
        ("sudo -p password: python3 wipe.py", "sudo -p password: python3 wipe.py"),
        ("env -u --password 'reboot'", "env -u --password 'reboot'"),
        ("token:\n  bin/Xk39fjq2Lm40zPq7", "token:\n  bin/Xk39fjq2Lm40zPq7"),
        ("sudo mysql --password Summer2024!", "sudo mysql --password #"),
        ("password= wipe2024", "password= wipe2024"),
    ],
)
def test_a_mask_ends_where_a_shell_might_act(command, expected):
    assert shown(command) == expected.replace("#", CREDENTIAL)


def test_a_private_key_keeps_its_lines_and_a_command_among_them():
    begin, *body, end = samples.private_key().splitlines()
    command = "/" * 40 + "sbin/reboot"
    lines = shown("\n".join([begin, *body[:2], command, *body[2:], end])).splitlines()
    assert lines == [begin, *[CREDENTIAL] * 2, command, *[CREDENTIAL] * (len(body) - 2), end]


def test_a_credential_that_cannot_be_masked_is_still_reported():
    call = {"command": f"DB_PASSWORD=;{random.Random(0).randbytes(8).hex()}"}
    found = scan(call, is_request=True)
    assert (found.classes, found.without_sensitive) == ({"CREDENTIAL_LIKE"}, call)
