"""What pyproject.toml allows can be installed, and works."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.isolation import TOOLS

pytestmark = [pytest.mark.registry, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).resolve().parents[2]
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]

# Between them, these put every library that we require to work.
REAL_TESTS = [
    "tests/server/api/test_http.py",
    "tests/server/api/test_bad_input.py",
    "tests/server/api/test_webhooks.py",
    "tests/server/notifying/test_chats.py",
    "tests/bridge/test_protocol.py",
    "tests/cli/test_completion.py",
    "tests/cli/test_demo.py",
    "tests/cli/test_exit_codes.py",
    "tests/console/test_sign_in.py",
    "tests/server/test_lifecycle.py",
    "tests/server/test_operations.py",
    "tests/scanning",
    "tests/subjects/hooks/test_schedules.py",
    "tests/agents/config/test_text_edits.py",
    "tests/server/team/test_silent_handshakes.py",
    "tests/mcp_wire/test_http.py",
    "tests/kernel/cluster/test_one_log.py",
]


def run(*command, env=None):
    done = subprocess.run(
        command, cwd=CHECKOUT, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    return done.stdout


def uv(*arguments, **options):
    return run(TOOLS / "uv/bin/uv", "--no-python-downloads", *arguments, **options)


def floors():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["postgres"]
    return {
        canonicalize_name(each.name): Version(bound.version)
        for each in map(Requirement, lines)
        for bound in each.specifier
        if bound.operator == ">=" and (not each.marker or each.marker.evaluate())
    }


def test_the_lowest_versions_that_we_allow_pass_real_tests(tmp_path):
    python = tmp_path / "venv/bin/python"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    install = ("pip", "install", "--python", python, "--compile-bytecode")
    uv(*install, "--resolution", "lowest-direct", "--editable", ".[postgres]")
    uv(*install, "pytest", "pytest-timeout", "pytest-xdist", "hypothesis", "mcp<3")

    listed = json.loads(uv("pip", "list", "--python", python, "--format", "json"))
    installed = {canonicalize_name(each["name"]): Version(each["version"]) for each in listed}
    # On a later Python, an old version may not install at all.
    if sys.version_info[:2] == (3, 11):
        assert {name: installed[name] for name in floors()} == floors()
    pytest_command = (python, "-m", "pytest", "-q", "-n", "2", "-p", "no:cacheprovider")
    run(python, "scripts/isolated.py", *pytest_command, *REAL_TESTS)


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("processor", ["aarch64", "x86_64"])
@pytest.mark.parametrize("macos", ["13.0", "14.0"])
def test_a_mac_gets_a_wheel_of_everything(macos, processor, python):
    """pip takes the newest version, and compiles it if it has no wheel."""
    lock = uv(
        *("pip", "compile", "pyproject.toml", "--all-extras", "--format", "pylock.toml"),
        *("--python", sys.executable, "--python-version", python),
        *("--python-platform", f"{processor}-apple-darwin"),
        env={"MACOSX_DEPLOYMENT_TARGET": macos},
    )
    # It lists only the wheels that fit.
    wheels = {each["name"]: each.get("wheels") for each in tomllib.loads(lock)["packages"]}
    assert "google-re2" in wheels
    assert [name for name, found in wheels.items() if not found] == []
