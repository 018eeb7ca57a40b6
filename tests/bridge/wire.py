"""A real `intentd mcp` process, spoken to in raw JSON-RPC so that a test controls every line."""

import json
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from itertools import count

from tests.support.refusals import OWNERS_COMMAND
from tests.support.spawned import INTENTD

STATELESS = "2026-07-28"
HANDSHAKE = "2025-11-25"
TIMEOUT_SECONDS = 60

_ABOUT = {"name": "test", "version": "1"}
_STATELESS_META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientInfo": _ABOUT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def intentd_with(module, **constants):
    """The `intentd` command, with other values for constants of `module`, such as its waits."""
    code = f"import {module} as patched\n"
    code += "".join(
        f"assert patched.{name}; patched.{name} = {value!r}\n" for name, value in constants.items()
    )
    return sys.executable, "-c", code + "from intentd.__main__ import main; main()"


class Call(Future):
    def __init__(self, number):
        super().__init__()
        self.number = number

    def line(self):
        return self.result(TIMEOUT_SECONDS)

    def outcome(self):
        reply = json.loads(self.line())
        assert "result" in reply, reply
        return reply["result"]

    def text(self, *, is_error=False):
        outcome = self.outcome()
        (content,) = outcome["content"]
        assert outcome.get("isError", False) == is_error, content["text"]
        return content["text"]


class Bridge:
    def __init__(self, arguments, env, folder, version, program=INTENTD):
        self._version, self._numbers, self._calls = version, count(1), {}
        self.process = subprocess.Popen(
            [*program, "mcp", *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def greet(self):
        if self._version == STATELESS:
            self.greeting = self.request("server/discover")
            self.greeting.outcome()
        else:
            self.greeting = self.request(
                "initialize", protocolVersion=self._version, capabilities={}, clientInfo=_ABOUT
            )
            assert self.greeting.outcome()["protocolVersion"] == self._version
            self.write({"method": "notifications/initialized"})
        return self

    def _read(self):
        for line in self.process.stdout:
            if call := self._calls.pop(json.loads(line).get("id"), None):
                call.set_result(line)
        for call in self._calls.values():
            call.set_exception(EOFError("the bridge has exited"))

    def write(self, message):
        if isinstance(message, dict):
            message = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(message + b"\n")
        self.process.stdin.flush()

    def request(self, method, meta=None, **params):
        call = Call(next(self._numbers))
        self._calls[call.number] = call
        meta = (_STATELESS_META if self._version == STATELESS else {}) | (meta or {})
        params |= {"_meta": meta} if meta else {}
        self.write({"id": call.number, "method": method, "params": params})
        return call

    def begin(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def __call__(self, tool, /, **arguments):
        """The text of a call that must succeed."""
        return self.begin(tool, **arguments).text()

    def refused(self, tool, /, **arguments):
        """The text of a call that must be a tool error with a hint."""
        text = self.begin(tool, **arguments).text(is_error=True)
        assert text.partition("\nHint: ")[2].strip(), text
        assert not OWNERS_COMMAND.search(text)
        return text

    def cancel(self, call):
        self.write({"method": "notifications/cancelled", "params": {"requestId": call.number}})
        self.catch_up()

    def catch_up(self):
        """Return once the bridge has read all that was written. It calls no tool."""
        self.request("tools/list").outcome()

    def close_stdin(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        with suppress(BrokenPipeError), self.process:
            pass
