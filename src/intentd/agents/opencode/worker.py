"""OpenCode as a worker: `opencode acp`, with worker_plugin.js."""

import json
import secrets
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
    words,
)
from intentd.agents.driving.rpc import RpcError
from intentd.agents.opencode import CLIENT
from intentd.agents.opencode.own_files import OwnFiles
from intentd.protocol.prompts import whole_title
from intentd.protocol.views import Spending

_PLUGIN = Path(__file__).with_name("worker_plugin.js")
# It waits out a usage limit as it does any retry, but no other retry is this far off.
_LIMIT_WAIT = timedelta(seconds=60)
# By default it asks about nothing, and it has no sandbox. The last rule that matches counts, and
# `*_*` matches the tools of MCP servers.
_PERMISSIONS = {
    **dict.fromkeys(("bash", "edit", "webfetch", "websearch", "codesearch", "*_*"), "ask"),
    f"{SERVER}_*": "allow",
    "question": "deny",
    "task": "deny",  # it passes on no prompt of a subagent, which would then wait for ever
}


class OpenCodeDriver(AcpDriver):
    title, program, login = CLIENT.title, CLIENT.program, "Run `opencode auth login`"
    options = ("acp",)

    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        super().__init__(setting, watcher)
        self._own_files = OwnFiles(setting.folder)
        self._has_plugin = False
        self._status: object = None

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
        }

    def open(self, lines: Lines) -> str:
        try:
            return super().open(lines)
        finally:
            self._own_files.restore_settings()

    def clean_up(self) -> None:
        self._own_files.remove_package()

    def note(self, method: str, params: Json) -> None:
        if method == "_intentd/loaded":
            self._has_plugin = True
        elif method == "_intentd/used":
            self._count_request(part(params, "tokens"), money(params.get("cost")))
        elif method == "_intentd/error":
            self._status = params.get("status")
        elif method == "_intentd/retry":
            next_try = moment(params.get("next"))
            if next_try and next_try - datetime.now(UTC) > _LIMIT_WAIT:
                raise self.limited(words(params, "message"), params["next"])
        elif not (self._has_plugin and "cost" in part(params, "update")):
            super().note(method, params)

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
        command = words(part(call, "rawInput"), "command")
        if command and call.pop("allowed_command", None) == command:
            return True
        allowed = super().ask(call | {"kind": "execute"} if command else call)
        call["allowed_command"] = command if allowed else None
        return allowed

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
