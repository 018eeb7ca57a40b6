"""A real `intentd gate` process, spoken to in raw JSON-RPC."""

import json
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count
from queue import Empty, Queue

from tests.bridge.wire import STATELESS, TIMEOUT_SECONDS, Bridge, intentd_with
from tests.support.spawned import INTENTD

# The same command, except that it answers "pending" at once.
IMPATIENT = intentd_with("intentd.gate.calls", APPROVAL_SECONDS=0.01)


class Gate(Bridge):
    def __init__(self, arguments, env, folder, version, program=INTENTD):
        self._version, self._numbers, self._calls = version, count(1), {}
        self.notifications = Queue()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(
            [*program, "gate", *arguments], cwd=folder, env=env, **pipes
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            message = json.loads(line)
            if "method" not in message and (call := self._calls.pop(message["id"], None)):
                call.set_result(line)
            else:
                self.notifications.put(message)
        for call in self._calls.values():
            call.set_exception(EOFError(self.process.stderr.read().decode()))

    def notification(self):
        return self.notifications.get(timeout=TIMEOUT_SECONDS)

    def refused(self, tool, /, **arguments):
        text = self.begin(tool, **arguments).text(is_error=True)
        assert text.partition("\nNext: ")[2].strip(), text
        return text

    def late(self, tool, earlier, /, **arguments):
        """The text of a result that must say that it is from the request `earlier`."""
        outcome = self.begin(tool, **arguments).outcome()
        assert not outcome.get("isError"), outcome
        result, *_, note = (each["text"] for each in outcome["content"])
        assert f"this is the outcome of {earlier}, the same call" in note
        return result

    def with_progress(self, tool, /, **arguments):
        """Under the handshake's revision."""
        meta = {"progressToken": "mine"}
        return self.request("tools/call", name=tool, arguments=arguments, _meta=meta)


CAPABLE = {"roots": {"listChanged": True}, "elicitation": {"form": {}, "url": {}}, "sampling": {}}


class Answering:
    """A client that answers its server's questions, in either revision, and keeps all it gets."""

    def __init__(self, gate, capabilities, answers):
        self.gate, self.answers, self.received = gate, answers, []
        self.is_stateless = gate._version == STATELESS
        self.roots = [{"uri": "file:///work/shop"}]
        self.on_question = lambda: None
        self._meta = {"example.org/trace": "t-1", "progressToken": "mine"}
        if self.is_stateless:
            self._meta["io.modelcontextprotocol/clientCapabilities"] = capabilities
            self._meta["io.modelcontextprotocol/logLevel"] = "info"
            gate.greet()
        else:
            hello = {"protocolVersion": gate._version, "capabilities": capabilities}
            gate.greeting = gate.request(
                "initialize", **hello, clientInfo={"name": "t", "version": "1"}
            )
            gate.greeting.outcome()
            gate.write({"method": "notifications/initialized"})

    def _answer(self, question):
        self.on_question()
        return (
            {"roots": self.roots}
            if question["method"] == "roots/list"
            else self.answers[question["method"]]
        )

    def _take(self, message):
        self.received.append(message)
        if "id" in message:
            self.gate.write({"id": message["id"], "result": self._answer(message)})

    def reply(self, method, **params):
        call, gives_up_at = (
            self.gate.request(method, self._meta, **params),
            time.monotonic() + TIMEOUT_SECONDS,
        )
        while not (call.done() and self.gate.notifications.empty()):
            assert time.monotonic() < gives_up_at
            with suppress(Empty):
                self._take(self.gate.notifications.get(timeout=0.005))
        reply = json.loads(call.line())
        if (result := reply.get("result", {})).get("resultType") != "input_required":
            return reply
        self.received += result["inputRequests"].values()
        answers = {key: self._answer(each) for key, each in result["inputRequests"].items()}
        again = {"inputResponses": answers, "requestState": result["requestState"]}
        return self.reply(method, **params | again)

    def result(self, method, **params):
        reply = self.reply(method, **params)
        assert "result" in reply, reply
        return reply["result"]

    def error(self, method, **params):
        return self.reply(method, **params)["error"]

    def call(self, tool, **do):
        """The text that a scripted tool gives, with that behaviour."""
        return self.result("tools/call", name=tool, arguments={"do": do})["content"][0]["text"]

    def heard(self, ending):
        return [each["params"] for each in self.received if each["method"].endswith(f"/{ending}")]

    def next_heard(self, ending):
        while not self.heard(ending):
            self._take(self.gate.notification())
        return self.heard(ending)[0]
