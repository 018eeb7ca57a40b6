"""`intentd provider login`, and importing a server that signs in."""

import json
import sys

import pytest

from tests.support.oauth_server import OAuthServer, browse

OWNER = ("--as", "owner")
BROWSER = """#!{python}
import sys, urllib.request
urllib.request.urlopen(sys.argv[1]).read()
"""


@pytest.fixture
def remote():
    with OAuthServer() as server:
        yield server


@pytest.fixture
def browser(tmp_path):
    """The variables with which a command opens a browser in which the person agrees."""
    path = tmp_path / "browser"
    path.write_text(BROWSER.format(python=sys.executable))
    path.chmod(0o755)
    return {"BROWSER": str(path)}


def test_with_a_browser(broker, shell, remote, browser):
    added = shell("provider", "add", "remote", "--url", remote.url, *OWNER)
    assert "intentd provider login remote" in added

    out, err = shell.run(
        "provider", "login", "remote", "--scope", "read,write", *OWNER, env=browser
    )

    assert "Signed in to remote." in out and "intentd provider pin remote" in out
    assert remote.authorized[0]["scope"] == "read write"
    assert not any(each in out + err for each in remote.secrets)
    assert broker.owner.provider("remote").sign_in == "signed_in"
    assert shell("provider", "logout", "remote", *OWNER) == "Signed out of remote.\n"
    assert broker.owner.provider("remote").sign_in is None


def test_with_a_pasted_redirect(broker, shell, remote):
    broker.owner.add_provider("remote", url=remote.url)
    process = shell.start(
        "provider", "login", "remote", "--no-browser", "--client-id", "me", *OWNER
    )
    address = next(line for line in process.stderr if b"/authorize?" in line).decode().strip()

    out, _ = process.communicate(f" {browse(address)}\n".encode(), 60)

    assert b"Signed in to remote." in out
    assert remote.authorized[0]["client_id"] == "me"


def test_import_signs_in_on_a_terminal(broker, shell, remote, browser):
    entry = {"type": "http", "url": remote.url, "oauth": {"clientId": "mine"}}
    config = shell.folder / ".claude.json"
    config.write_text(json.dumps({"mcpServers": {"remote": entry}}))
    words = ("provider", "import", "claude-code", "--as-proposed", *OWNER)
    assert "import it on a terminal" in shell(*words)

    assert "moved behind the gate" in shell.on_terminal(*words, env=browser)

    assert remote.authorized[0]["client_id"] == "mine"
    assert "oauth" not in json.loads(config.read_text())["mcpServers"]["remote"]
    assert broker.owner.call_tool("remote", "whoami").status == "done"
    shell("provider", "import", "--undo", *OWNER)
    assert json.loads(config.read_text())["mcpServers"]["remote"] == entry
