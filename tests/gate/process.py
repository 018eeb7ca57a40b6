"""A real `intentd gate` process, spoken to in raw JSON-RPC."""

import json
import subprocess
import threading
from itertools import count
from queue import Queue

from tests.bridge.wire import TIMEOUT_SECONDS, Bridge, intentd_with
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
            if call := self._calls.pop(message.get("id"), None):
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
