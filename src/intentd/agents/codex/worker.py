"""Codex as a worker: an app-server of its own, over stdio."""

import intentd
from intentd.agent_shell import SERVER
from intentd.agents.codex import CLIENT, passing_questions, questions
from intentd.agents.codex.limits import is_limit, reset_of, status_of
from intentd.agents.codex.prompts import read_prompt
from intentd.agents.driving.driver import (
    Json,
    Lines,
    SessionLost,
    Setting,
    Watcher,
    amount,
    as_text,
    part,
    parts,
    words,
)
from intentd.agents.driving.rpc import RpcDriver, RpcError
from intentd.protocol.views import Spending


class CodexDriver(RpcDriver):
    title, program, login = CLIENT.title, CLIENT.program, "Run `codex login`"

    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        super().__init__(setting, watcher)
        self._thread = ""
        self._turn: Json | None = {}
        self._has_begun = False
        self._resets_at: int | None = None
        self._changes: dict[str, object] = {}
        # Each thread's running total, to tell a new count from a repeated one.
        self._totals: dict[str, int] = {}

    def arguments(self) -> list[str]:
        return ["app-server"]

    def open(self, lines: Lines) -> str:
        about = {"name": "intentd", "version": intentd.__version__}
        try:
            self.call(lines, "initialize", clientInfo=about, capabilities={"experimentalApi": True})
            lines.send({"method": "initialized"})
            account = self.call(lines, "account/read")
            if account.get("requiresOpenaiAuth") and not account.get("account"):
                raise self.not_logged_in("")
            opened = self._open_thread(lines)
        except RpcError as error:
            raise self.failed(error.said) from None
        self._thread = words(part(opened, "thread"), "id")
        return self._thread

    def _open_thread(self, lines: Lines) -> Json:
        setting = self.setting
        bridge = {
            "command": setting.bridge[0],
            "args": setting.bridge[1:],
            "env": setting.bridge_variables,
            "enabled": True,
            "required": True,  # or its first turn would begin without our tools
            "default_tools_approval_mode": "approve",
        }
        config = {
            **{f"mcp_servers.{SERVER}.{name}": value for name, value in bridge.items()},
            # These let it commit on its detached HEAD, and keep every branch read-only.
            "sandbox_workspace_write.writable_roots": [
                str(setting.own_git_folder),
                str(setting.git_folder / "objects"),
            ],
            "allow_login_shell": False,  # which would replace the person's PATH
            # Without this, Codex offers its model the tool for questions and then refuses the call.
            "features.default_mode_request_user_input": True,
        }
        options = {
            "cwd": str(setting.folder),
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "sandbox": "workspace-write",
            "config": config,
        }
        if setting.session is None:
            return self.call(lines, "thread/start", **options)
        try:
            return self.call(
                lines, "thread/resume", threadId=setting.session, excludeTurns=True, **options
            )
        except RpcError:
            raise SessionLost from None

    def take_turn(self, lines: Lines, prompt: str) -> None:
        self._turn = None
        try:
            self.call(
                lines, "turn/start", threadId=self._thread, input=[{"type": "text", "text": prompt}]
            )
        except RpcError as error:
            raise self.failed(error.said) from None
        while self._turn is None:
            if "method" in (message := lines.receive()):
                self.serve(lines, message)
        if self._turn.get("status") == "failed":
            failure = part(self._turn, "error")
            said = words(failure, "message")
            if is_limit(failure):
                raise self.limited(said, self._resets_at)
            lacks_key = failure.get("codexErrorInfo") == "unauthorized" or status_of(failure) == 401
            raise (
                self.not_logged_in(said)
                if lacks_key or "Missing environment variable" in said
                else self.failed(said)
            )

    def note(self, method: str, params: Json) -> None:
        item, is_own = part(params, "item"), params.get("threadId") == self._thread
        if method == "turn/started":
            self._has_begun = True
        elif method == "turn/completed" and is_own:
            self._turn = part(params, "turn")
        elif method == "account/rateLimits/updated":
            self._resets_at = reset_of(part(params, "rateLimits"))
        elif method == "thread/tokenUsage/updated":
            self._count(words(params, "threadId"), part(params, "tokenUsage"))
        elif method == "item/started":
            self._note_start(item)
        elif method == "item/completed":
            self._changes.pop(words(item, "id"), None)
            if is_own and item.get("type") == "agentMessage" and words(item, "text").strip():
                self.watcher.said(words(item, "text"))
                for question in passing_questions.read_questions(item):
                    self.watcher.ask_in_passing(question)

    def _count(self, thread: str, usage: Json) -> None:
        total, last = amount(part(usage, "total"), "totalTokens"), part(usage, "last")
        is_new, self._totals[thread] = self._totals.get(thread) != total, total
        if is_new and self._has_begun:  # before any turn, it is a resumed thread's last count
            cached = amount(last, "cachedInputTokens")
            fresh = max(0, amount(last, "inputTokens") - cached)
            self.watcher.used(
                Spending(
                    input_tokens=fresh,
                    output_tokens=amount(last, "outputTokens"),
                    cached_tokens=cached,
                )
            )

    def _note_start(self, item: Json) -> None:
        kind = item.get("type")
        if kind == "commandExecution":
            self.watcher.did(f"shell: {as_text(item.get('command'))}")
        elif kind == "mcpToolCall":
            self.watcher.did(
                f"{words(item, 'server')}.{words(item, 'tool')}: {as_text(item.get('arguments'))}"
            )
        elif kind == "fileChange":
            self._changes[words(item, "id")] = item.get("changes")
            self.watcher.did(
                f"edit: {', '.join(words(each, 'path') for each in parts(item, 'changes'))}"
            )

    def answer(self, method: str, params: Json) -> Json | None:
        if method == questions.METHOD and (asked := questions.read_questions(params)):
            return questions.reply_with(params, self.watcher.ask_questions(asked).answers)
        prompt = read_prompt(
            method, params, lambda about: self._changes.get(words(about, "itemId"))
        )
        if prompt is None:
            return None
        said = self.watcher.ask(prompt.tool, prompt.input, outside_sandbox=prompt.may_leave_sandbox)
        return prompt.yes if said.allowed else prompt.no


DRIVER = CodexDriver
