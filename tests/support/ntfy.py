"""A real ntfy server on loopback, and a stand-in for the phone's app."""

import http.client
import json
import socket
import subprocess
from contextlib import closing, suppress
from urllib.parse import urlsplit

from tests.isolation import TOOLS, require_isolation, require_program
from tests.support.observing import eventually

TOKEN = "tk_" + "phone" * 5 + "test"
# No test signs in with a password, so this hash need only be well formed.
_USER = "pat:$2a$10$" + "a" * 53 + ":user"
WITH_ACCOUNTS = (
    *("--auth-file", "users.db", "--auth-users", _USER),
    *("--auth-tokens", f"pat:{TOKEN}", "--auth-access", "pat:itd_*:rw"),
)


def call(url, method="GET", body=None, headers=None):
    place = urlsplit(url)
    assert place.hostname == "127.0.0.1"
    with closing(http.client.HTTPConnection(place.netloc, timeout=30)) as connection:
        connection.request(method, url.partition(place.netloc)[2], body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


class NtfyServer:
    def __init__(self, folder, *options):
        require_isolation()
        self._program = require_program(str(TOOLS / "bin" / "ntfy"))
        self._folder, self._options, self._process = folder, options, None
        (folder / "server.yml").write_text("")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.url = f"http://127.0.0.1:{free.getsockname()[1]}"

    def start(self):
        command = [
            *(self._program, "serve", "--config", "server.yml", "--log-level", "error"),
            *("--listen-http", self.url.removeprefix("http://"), "--cache-file", "cache.db"),
            *("--visitor-request-limit-burst", "100000", *self._options),
        ]
        self._process = subprocess.Popen(command, cwd=self._folder, env={})
        eventually(self._is_up)
        return self

    def _is_up(self):
        assert self._process.poll() is None
        with suppress(OSError):
            return call(f"{self.url}/v1/health")[0] == 200

    def stop(self):
        self._process.kill()
        self._process.wait()


class App:
    """It reads a topic, and makes a button's request, as ntfy's docs say that the app does."""

    def __init__(self, server, topic, token=None):
        self.url, self.topic = f"{server.url}/{topic}", topic
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def events(self):
        status, lines = call(f"{self.url}/json?poll=1", headers=self._headers)
        assert status == 200
        return [json.loads(line) for line in lines.splitlines()]

    def screen(self):
        """The notifications that are showing, by their sequence id."""
        shown = {}
        for event in self.events():
            key = event.get("sequence_id", event["id"])
            shown.pop(key, None)
            if event["event"] == "message":
                shown[key] = event
        return shown

    def card(self, key):
        return eventually(lambda: self.screen().get(key))

    def titles(self):
        return [each["title"] for each in self.events() if each["event"] == "message"]

    def press(self, card, label):
        [button] = [each for each in card["actions"] if each["label"] == label]
        assert call(button["url"], "POST", button["body"], button.get("headers"))[0] == 200


def labels(card):
    return [each["label"] for each in card.get("actions", ())]
