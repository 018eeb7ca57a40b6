"""OpenCode as a worker: `opencode acp`, with the plugin in worker_plugin/."""

import json
import re
import secrets
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from intentd.agent_shell import SERVER
from intentd.agents.driving.acp import AcpDriver
from intentd.agents.driving.driver import (
    Halt,
    Json,
    Lines,
    Setting,
    Watcher,
    amount,
    moment,
    money,
    part,
    parts,
    words,
)
from intentd.agents.driving.rpc import RpcError
from intentd.agents.opencode import CLIENT
from intentd.agents.opencode.own_files import OwnFiles
from intentd.protocol.prompts import whole_title
from intentd.protocol.views import Spending

_PLUGIN = Path(__file__).with_name("worker_plugin")
# It waits out a usage limit as it does any retry, but no other retry is this far off.
_LIMIT_WAIT = timedelta(seconds=60)
# By default it asks about nothing, and it has no sandbox. The last rule that matches counts, and
# `*_*` matches the tools of MCP servers.
_PERMISSIONS = {
    **dict.fromkeys(("bash", "edit", "webfetch", "websearch", "codesearch", "*_*"), "ask"),
    f"{SERVER}_*": "allow",
    "question": "deny",
    "task": "deny",  # it passes on no prompt of a subagent, which would then wait for ever
    "execute": "deny",
}
_MCP_TOOL = re.compile(r"[\w-]+_[\w-]+")
_GO_ON = "The user rejected that call. Go on with the task without it."


class OpenCodeDriver(AcpDriver):
    title, program, login = CLIENT.title, CLIENT.program, "Run `opencode auth login`"
    options = ("acp",)

    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        super().__init__(setting, watcher)
        self._own_files = OwnFiles(setting.folder)
        self._has_plugin = False
        self._status: object = None
        self._is_version_1 = False
        self._has_rejected = False
        self._was_cancelled = False
        # Where version 2's plugin writes what version 1's sends.
        self._notes = tempfile.NamedTemporaryFile(prefix="intentd-")  # noqa: SIM115
        self._unread = b""

    def variables(self) -> dict[str, str]:
        config = {
            "permission": _PERMISSIONS,
            "agent": {
                "build": {"permission": _PERMISSIONS}
            },  # its rules come after the general ones
            "default_agent": "build",
            "plugin": [_PLUGIN.as_uri()],
            "experimental": {"continue_loop_on_deny": True},  # or a rejection would end its turn
        }
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            # It also serves HTTP on loopback, where anyone could otherwise answer its prompts.
            "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(),
            "INTENTD_OPENCODE_NOTES": self._notes.name,
        }

    def open(self, lines: Lines) -> str:
        try:
            session = super().open(lines)
        finally:
            self._own_files.restore_settings()
        self._read_notes()
        if not (self._has_plugin or self._is_version_1):
            raise Halt(
                "cannot_start",
                "OpenCode did not load intentd's plugin, without which it may not ask for "
                "permission. See whether `plugins` in its settings switches off `intentd.worker`",
            )
        return session

    def call(self, lines: Lines, method: str, **params: object) -> Json:
        result = super().call(lines, method, **params)
        if method == "initialize":
            self._is_version_1 = words(part(result, "agentInfo"), "version").startswith("1.")
        self._was_cancelled = result.get("stopReason") == "cancelled"
        return result

    def take_turn(self, lines: Lines, prompt: str) -> None:
        """Version 2 ends its turn at a rejection."""
        while True:
            self._has_rejected = False
            try:
                super().take_turn(lines, prompt)
            finally:
                self._read_notes()
            if not (self._has_rejected and self._was_cancelled):
                return
            prompt = _GO_ON

    def serve(self, lines: Lines, message: Json) -> None:
        self._read_notes()
        super().serve(lines, message)

    def _read_notes(self) -> None:
        *whole, self._unread = (self._unread + self._notes.read()).split(b"\n")
        for message in map(json.loads, whole):
            self.note(message["method"], message["params"])

    def clean_up(self) -> None:
        self._notes.close()
        self._own_files.remove_package()

    def note(self, method: str, params: Json) -> None:
        if method == "_intentd/loaded":
            self._has_plugin = True
        elif method == "_intentd/used":
            self._count_request(part(params, "tokens"), money(params.get("cost")))
        elif method == "_intentd/arguments":
            super()._known(params)
        elif method == "_intentd/error":
            self._status = params.get("status")
        elif method == "_intentd/retry":
            self._halt_if_far_off(params.get("next"), words(params, "message"))
        elif retry := part(params, "update", "_meta", "opencode/retry"):
            # Version 2 tries again within 15 minutes, even if it was told to wait for longer.
            error = part(retry, "error")
            told = time.time() + amount(error, "retryAfterMs") / 1000
            self._halt_if_far_off(told, words(error, "message"))
            self._halt_if_far_off(retry.get("nextRetryAt"), words(error, "message"))
        elif not (self._has_plugin and "cost" in part(params, "update")):
            super().note(method, params)

    def _halt_if_far_off(self, next_try: object, said: str) -> None:
        if (at := moment(next_try)) and at - datetime.now(UTC) > _LIMIT_WAIT:
            raise self.limited(said, next_try)

    def _count_request(self, tokens: Json, cost: float | None) -> None:
        cache = part(tokens, "cache")
        spent = Spending(
            input_tokens=amount(tokens, "input") + amount(cache, "write"),
            output_tokens=amount(tokens, "output", "reasoning"),
            cached_tokens=amount(cache, "read"),
            cost_usd=cost or None,  # a model with no known price costs 0
        )
        self.watcher.used(spent)

    def count(self, result: Json) -> None:
        if not self._has_plugin:
            super().count(result)

    def title_of(self, call: Json) -> str:
        if call.get("status") == "pending":  # its input has not arrived yet
            return ""
        tool = "shell" if call.get("kind") == "execute" else super().title_of(call)
        return whole_title(tool, part(call, "rawInput"))

    def ask(self, call: Json) -> bool:
        """It asks twice about a command that names a path outside the worktree."""
        command = words(part(call, "rawInput"), "command") if call.get("is_shell") else ""
        if command and call.pop("allowed_command", None) == command:
            return True
        allowed = super().ask(call | {"kind": "execute"} if command else call)
        call["allowed_command"] = command if allowed else None
        self._has_rejected = self._has_rejected or not allowed
        return allowed

    def _known(self, call: Json) -> Json:
        """A prompt can give a command another kind, and any tool's input may have a `command`."""
        return super()._known(call | {"is_shell": call.get("kind") == "execute"})

    def _prompt_for(self, call: Json) -> tuple[str, Json]:
        tool, shown = super()._prompt_for(call)
        # Named as in a window, so that a standing rule covers this one tool, and no other.
        if tool == "other" and _MCP_TOOL.fullmatch(name := words(call, "title")):
            return name, part(call, "arguments") or part(call, "rawInput")
        named = (*parts(call, "locations"), *parts(call, "content"))
        paths = dict.fromkeys(filter(None, (words(each, "path") for each in named)))
        return tool, ({"paths": [*paths]} | shown if tool == "edit" and paths else shown)

    def halt_for(self, error: RpcError) -> Halt:
        return self.not_logged_in(error.said) if self._status == 401 else super().halt_for(error)

    def is_limit(self, error: RpcError) -> bool:
        """It passes on only the provider's words."""
        said = error.said.lower()
        is_worded_so = any(
            each in said for each in ("rate limit", "usage limit", "quota", "too many requests")
        )
        return super().is_limit(error) or self._status == 429 or is_worded_so


DRIVER = OpenCodeDriver
