"""A second home, and a real broker with TLS."""

import http.client
import json
import socket
import ssl
from contextlib import closing

import pytest

from intentd.client import Client, ClientError
from intentd.home import Home
from tests.cli.shell import Shell
from tests.isolation import require_isolation
from tests.server.team import certificates
from tests.server.team.conftest import free_port
from tests.support.observing import unread_texts
from tests.support.refusals import refused


def test_from_invitation_to_logout(server, laptop, tmp_path):
    printed = Shell(tmp_path)(
        "--as", "owner", "invite", "Dana", "--project", "app", "--expires", "2h"
    )
    code = printed.splitlines()[1]
    assert f"intentd login {server.url}" in printed

    said = laptop(
        "login", server.url + "/", "--ca", server.files.authority, stdin=f"{code}\r\n".encode()
    )
    assert said.startswith("You are logged in as dana, confined to app.")
    laptop("send", "@owner", "Hello")
    laptop("join", "scout")
    laptop("--as", "scout", "send", "@dana", "Hi")
    assert [(item.sender, item.body["text"]) for item in server.owner.inbox().items] == [
        ("dana", "Hello")
    ]
    assert laptop.json("inbox")["items"][0]["from"] == "dana.scout"
    assert "only on a terminal" in laptop.fails("away")
    assert "You are away" in laptop.on_terminal("away")
    assert "logged in as `dana`" in laptop.fails("--as", "owner", "who")
    assert server.url in laptop.fails("serve")
    assert server.url in laptop.fails("stop")
    assert laptop("--as", "dana", "open", "--print").startswith(f"{server.url}/console/")
    secrets = list((laptop.home / "login").rglob("*.token"))
    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}
    tokens = [path.read_text() for path in secrets]

    with server.log_in(tmp_path / "desktop", "dana", again=True) as desktop:
        assert laptop("logout") == "You are logged out.\n"
        assert desktop.me().participant_id == "dana"
    assert len(tokens) == 3
    for token in tokens:
        with refused("unauthenticated"), Client(token) as gone:
            gone.me()
    assert not (laptop.home / "login").exists()
    server.stop()
    assert server.spawned.verify().ok


def test_a_certificate_that_does_not_hold_is_refused_and_the_code_is_not_spent(
    server, laptop, tmp_path
):
    code, ours = server.owner.invite("dana").code, server.files.authority
    others = certificates.issue(tmp_path / "others").authority
    for url, trust in (
        (server.url, ()),
        (server.url, ("--ca", others)),
        (f"https://127.0.0.1:{server.port}", ("--ca", ours)),
    ):
        assert "is not trusted" in laptop.fails("login", url, "--code", code, *trust)
    assert "no certificate" in laptop.fails("login", server.url, "--ca", server.files.key)
    laptop("login", server.url, "--code", code, "--ca", ours)
    assert "intentd logout" in laptop.fails("login", server.url, "--code", code)


@pytest.mark.parametrize("host", ["broker.invalid", "127.0.0.1.invalid", "[2001:db8::1]:7468"])
def test_no_secret_goes_over_plain_http_to_another_machine(host, monkeypatch):
    monkeypatch.setattr(socket, "create_connection", lambda *_: pytest.fail("it connected"))
    with pytest.raises(ClientError, match="plain HTTP"):
        Client.log_in([f"http://{host}"], "code")
    with pytest.raises(ClientError, match="plain HTTP"):
        Client("token", url=f"http://{host}").me()


def test_any_of_a_teams_urls_will_do_and_none_starts_a_local_broker(server, laptop):
    down = f"https://localhost:{free_port()}"
    code = server.owner.invite("dana").code
    laptop("login", down, server.url, "--code", code, "--ca", server.files.authority)
    laptop("send", "@owner", "Hello")
    assert unread_texts(server.owner) == ["Hello"]
    server.stop()
    assert "does not answer" in laptop.fails("inbox")
    assert "--force" in laptop.fails("logout")
    assert "was not told" in laptop("logout", "--force")


def test_an_invited_agent_and_the_owner_log_in_too(server, tmp_path):
    server.log_in(tmp_path / "ci", "builder", kind="agent").close()
    with Client.join(None, client="codex", home=tmp_path / "ci") as window:
        assert window.name == "builder"
    with pytest.raises(ClientError, match="has no other"):
        Client.join("another", home=tmp_path / "ci")
    server.log_in(tmp_path / "mine", "owner", again=True).close()
    with Client.join(None, client="codex", home=tmp_path / "mine") as window:
        assert (window.name, window.me().person) == ("codex-1", None)
    with Client.owner(home=tmp_path / "mine") as owner:
        assert owner.invite("dana").url == server.url
    assert Home(tmp_path / "mine").address() is None


def get(connection, path, **headers):
    with closing(connection):
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_the_public_port_knows_its_own_names_and_its_cookie_is_secure(server):
    def ask(path, **headers):
        context = ssl.create_default_context(cafile=server.files.authority)
        return get(
            http.client.HTTPSConnection("localhost", server.port, context=context), path, **headers
        )

    assert ask("/health", Origin=server.url)[0] == 200
    assert ask("/ready", Host="192.0.2.7:7468")[0] == 200
    assert ask("/health", Host="other.invalid")[0] == 403
    for origin in ("https://other.invalid", server.url.replace("https", "http"), "null"):
        assert ask("/health", Origin=origin)[0] == 403
    link = server.owner.console_link()
    assert "secure" in ask(link[link.index("/console") :])[1]["Set-Cookie"].lower()


def test_behind_a_proxy_the_public_name_and_each_clients_own_address_count(spawned):
    port = free_port()
    with spawned.home.config.open("a") as config:
        config.write(
            f'[server]\nport = {port}\nbehind_proxy = true\npublic_url = "https://Team.invalid:443/"'
        )
    assert "https://team.invalid\n" in spawned.command("serve").stdout.readline()

    def log_in(code, forwarded):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            headers = {"Host": "team.invalid", "Origin": "https://team.invalid"}
            body = json.dumps({"code": code})
            connection.request("POST", "/login", body, headers | {"X-Forwarded-For": forwarded})
            return connection.getresponse().status

    assert [log_in("wrong", f"192.0.2.{n}, 192.0.2.99") for n in range(11)] == [401] * 10 + [429]
    assert log_in(spawned.client().invite("dana").code, "192.0.2.1") == 201
    local = http.client.HTTPConnection(spawned.home.address().url.removeprefix("http://"))
    assert get(local, "/health", Host="team.invalid")[0] == 403


def test_it_does_not_listen_unsafely(spawned, files):
    tls = ("--tls-certificate", files.certificate, "--tls-key", files.key)
    require_isolation()
    for flags, complaint in (
        (("--host", "0.0.0.0"), "plain HTTP"),
        (("--host", "0.0.0.0", *tls), "--public-url"),
        (("--behind-proxy", "--public-url", "http://team.invalid"), "must be https://"),
        (tls[:2], "both"),
        ((*tls[:3], files.authority), "not a PEM certificate and its plain key"),
    ):
        process = spawned.command("serve", *flags)
        assert process.wait(60) == 1
        assert complaint in process.stderr.read()
