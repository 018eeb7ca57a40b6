"""What install, doctor and import make of Gemini CLI's files, as people write them."""

import json
import sys

import pytest

from intentd.agent_shell import client_named
from intentd.agents.config.client_config import config_of
from intentd.agents.gemini.settings import GeminiSettings
from tests.install.test_import_settings import read  # noqa: F401

SETTINGS, TRUSTED = ".gemini/settings.json", ".gemini/trustedFolders.json"
SERVER = {"mcpServers": {"x": {"command": "serve", "env": {"GIVEN": "$X"}}}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("X=My App \n", "My App"),
        ("\ufeffexport X = 'a # b' # note\r\n", "a # b"),
        ("A=1\rX=2\r", "2"),
        ("X: yaml\n", "yaml"),
        ("X=a#b\n", "a"),
        ('X="a\\nb"', "a\nb"),
        ("X=C:\\new", "C:\\new"),
        ("X=it's\nY='b'", "it's"),
        ('X=1\nY="lines\nX=2\n"\n', "1"),
        ("X=\nY=1\n", ""),
        ("X=1\n# X=2\nX=`3`", "3"),
    ],
)
def test_a_value_is_read_as_gemini_reads_it(read, text, value):  # noqa: F811
    assert read("gemini", {SETTINGS: SERVER, ".gemini/.env": text}).env == {"GIVEN": value}


@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_projects_env_file_keeps_a_server_in_place_if_gemini_reads_it(read, is_ignored):  # noqa: F811
    files = {
        SETTINGS: SERVER | {"advanced": {"ignoreLocalEnv": is_ignored}},
        TRUSTED: {"PROJECT": "TRUST_FOLDER"},
        ".env": "X=user",
        "PROJECT/.env": "X=project",
    }
    found = read("gemini", files)
    assert found.env == {"GIVEN": "user"} if is_ignored else "changes its variables" in found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": ",}" // b,\n}', None),
        ("\ufeff{}", "byte order mark"),
        ('{"a": [1,]}', "a comma"),
        ({"mcp": {"excluded": ["intentd"]}}, "mcp.excluded"),
        ({"mcp": {"allowed": ["git"]}}, "mcp.allowed"),
        ({"hooksConfig": {"enabled": False}}, "no callback runs"),
        ({"hooksConfig": {"disabled": ["intentd"]}}, "hooksConfig.disabled"),
        ({"tools": {"sandbox": "docker"}}, "tools.sandbox"),
    ],
)
def test_what_keeps_gemini_from_loading_us_is_named(inside, text, cause):
    inside.write(SETTINGS, text)
    found = [each[0] for each in config_of(client_named("gemini"), None).obstacles(inside.project)]
    assert [cause in each for each in found] == [True] * bool(cause)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_only_a_mac_ignores_the_case_of_a_trusted_folder(inside, monkeypatch, platform):
    inside.write(TRUSTED, json.dumps({str(inside.root / "shop"): "TRUST_FOLDER"}))
    monkeypatch.setattr(sys, "platform", platform)
    settings = GeminiSettings(inside.home / ".gemini", inside.root / "Shop" / "src")
    assert settings.is_trusted == (platform == "darwin")
