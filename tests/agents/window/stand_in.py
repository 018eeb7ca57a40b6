"""A stand-in for a Claude Code window, with the real bridge and real callbacks."""

import json
import queue
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from uuid import uuid4

from intentd.agents.claude_code import CLIENT
from tests.bridge.wire import STATELESS, TIMEOUT_SECONDS, Bridge
from tests.support.spawned import INTENTD

# The shell stays as the bridge's parent, so it stands for the client's process.
_CLIENT = 'CLAUDE_CODE_MESSAGING_SOCKET="$XDG_RUNTIME_DIR/$$.sock" "$@"; exit $?'


def hurried(module, **waits):
    """The intentd command, with these constants of `intentd.agents.window.MODULE` changed."""
    change = f"from intentd.agents.window import {module}; vars({module}).update({waits})"
    assert waits.keys() <= vars(import_module(f"intentd.agents.window.{module}")).keys()
    return sys.executable, "-c", f"{change}\nfrom intentd.__main__ import main; main()"


def run_callback(client, stdin, env, program=None):
    """Whatever it is given, a callback exits 0 and writes no complaint."""
    raw = stdin if isinstance(stdin, bytes) else json.dumps(stdin).encode()
    done = subprocess.run(
        [*(program or INTENTD), "callback", client],
        input=raw,
        env=env,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout) if done.stdout else None


class StandIn(Bridge):
    # Those of the first release run `intentd callback` for every event.
    has_old_entries = False

    def __init__(self, env, folder, arguments=(), session=None, program=None):
        self.folder, self.session = folder, session or str(uuid4())
        self._version, self._numbers, self._calls = STATELESS, count(1), {}
        self._env = env
        bridge = [*(program or INTENTD), "mcp", "--client", "claude-code", *arguments]
        self.process = subprocess.Popen(
            ["sh", "-c", _CLIENT, "sh", *bridge],
            cwd=folder,
            env=env | {"CLAUDE_CODE_SESSION_ID": self.session},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.notices = queue.Queue()
        self._inbox_path = f"{env['XDG_RUNTIME_DIR']}/{self.process.pid}.sock"
        self.open_inbox()

    def open_inbox(self):
        self._inbox = socket.create_server(self._inbox_path, family=socket.AF_UNIX)
        threading.Thread(target=self._listen, args=(self._inbox,), daemon=True).start()

    def close_inbox(self):
        with suppress(OSError):
            self._inbox.shutdown(socket.SHUT_RDWR)
        self._inbox.close()
        Path(self._inbox_path).unlink(missing_ok=True)

    def _listen(self, inbox):
        with suppress(OSError):
            while True:
                with inbox.accept()[0] as connection, connection.makefile() as lines:
                    self.notices.put(json.loads(lines.readlines()[-1])["message"]["content"])

    @property
    def env(self):
        """What the window gives its callbacks and its shell."""
        return self._env | {
            "CLAUDE_PID": str(self.process.pid),
            "CLAUDE_CODE_SESSION_ID": self.session,
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
            "CLAUDE_CODE_MESSAGING_SOCKET": self._inbox_path,
        }

    def payload(self, name, **fields):
        about = {"hook_event_name": name, "session_id": self.session, "cwd": str(self.folder)}
        return about | fields

    def event(self, name, /, **fields):
        payload = self.payload(name, **fields)
        if self.has_old_entries or name not in CLIENT.bridge_events:
            return run_callback("claude-code", payload, self.env)
        # Claude Code sends the fields that the entry names, each as text.
        named = {field: payload.get(field, "") for field in CLIENT.bridge_events[name]}
        sent = {k: v if isinstance(v, str) else json.dumps(v) for k, v in named.items()}
        return json.loads(self("callback", **sent)) or None

    def start(self, source="startup", session=None):
        """Returns the text that the model is given."""
        self.session = session or self.session
        answer = self.event("SessionStart", source=source)
        return answer and answer["hookSpecificOutput"]["additionalContext"]

    def edit(self, path):
        """Returns the warning."""
        answer = self.event("PreToolUse", tool_name="Edit", tool_input={"file_path": str(path)})
        return answer and answer["hookSpecificOutput"]["permissionDecisionReason"]

    def shell(self, *arguments, env=None):
        return subprocess.run(
            [*INTENTD, *arguments], env=self.env | (env or {}), capture_output=True, text=True
        )

    @property
    def name(self):
        return self("status").split()[2].removesuffix(".")

    def kill(self):
        self.close_inbox()
        self.process.stdin.close()
        self.process.wait(TIMEOUT_SECONDS)
        super().kill()
