"""Claude Code as a worker: `claude -p`, speaking stream-json."""

import json
from collections import Counter
from contextlib import suppress
from uuid import uuid4

from intentd.agent_shell import SERVER
from intentd.agents.claude_code import CLIENT, QUESTION_TOOL, questions
from intentd.agents.driving.driver import (
    Answer,
    Driver,
    Halt,
    Json,
    Lines,
    SessionLost,
    Setting,
    Watcher,
    amount,
    money,
    part,
    parts,
    words,
)
from intentd.protocol.prompts import whole_title
from intentd.protocol.views import Spending

# A plan cannot be relayed, and the runner expects the work in the worktree that it made.
_NOT_FOR_WORKERS = "EnterPlanMode,ExitPlanMode,EnterWorktree,ExitWorktree"

_USERS_OWN = (
    *("refs", "reftable", "packed-refs", "logs", "HEAD", "index", "info", "modules"),
    *("objects/info", "intentd-project"),
)


class ClaudeCodeDriver(Driver):
    title, program, login = CLIENT.title, CLIENT.program, "Run `claude`, and then /login"

    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        super().__init__(setting, watcher)
        self._session = setting.session or str(uuid4())
        self._cost = 0.0

    def arguments(self) -> list[str]:
        setting = self.setting
        files = {"denyWrite": self._users_own(), "denyRead": [str(setting.home)]}
        # Where the sandbox cannot start, it asks about each command.
        sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True, "filesystem": files}
        bridge = {
            "command": setting.bridge[0],
            "args": setting.bridge[1:],
            "env": setting.bridge_variables,
            "alwaysLoad": True,
        }
        return [
            *("--print", "--verbose", "--input-format", "stream-json"),
            *("--output-format", "stream-json", "--permission-prompt-tool", "stdio"),
            *("--permission-mode", "acceptEdits", "--settings", json.dumps({"sandbox": sandbox})),
            *("--mcp-config", json.dumps({"mcpServers": {SERVER: bridge}})),
            *("--allowedTools", f"mcp__{SERVER}", "--disallowedTools", _NOT_FOR_WORKERS),
            *("--resume" if setting.session else "--session-id", self._session),
        ]

    def _users_own(self) -> list[str]:
        """Its sandbox leaves the git folder writable. A commit needs only a little of that."""
        git = self.setting.git_folder
        # A missing one could be made, with branches in it. Git takes an empty one for none.
        if not (git / "packed-refs").exists() and not (git / "reftable").exists():
            (git / "packed-refs").touch()
        found = (*(git / name for name in _USERS_OWN), *git.glob("worktrees/*"))
        # For a path that is not there, the sandbox makes a placeholder that git cannot read.
        return [
            str(each) for each in found if each.exists() and each != self.setting.own_git_folder
        ]

    def clean_up(self) -> None:
        """Its sandbox holds the place of this lock with a read-only file, which a kill leaves."""
        lock = self.setting.git_folder / "config.lock"
        with suppress(OSError):
            about = lock.lstat()
            if not about.st_size and not about.st_mode & 0o222:
                lock.unlink()

    def open(self, lines: Lines) -> str:
        try:
            self._control(lines, "initialize")
        except Halt as halt:
            if self.setting.session and "No conversation found" in halt.said:
                raise SessionLost from None
            raise
        if self.setting.session:  # its running total includes what the session has cost before
            so_far = part(self._control(lines, "get_usage"), "session")
            self._cost = money(so_far.get("total_cost_usd")) or 0.0
        return self._session

    def _control(self, lines: Lines, subtype: str) -> Json:
        lines.send(
            {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}
        )
        while (message := lines.receive()).get("type") != "control_response":
            if message.get("type") == "result":
                said = json.dumps(message.get("errors"))
                raise Halt("crashed", f"{self.title} did not start", said)
        return part(message, "response", "response")

    def take_turn(self, lines: Lines, prompt: str) -> None:
        lines.send({"type": "user", "message": {"role": "user", "content": prompt}})
        replies: dict[str, Counter[str]] = {}
        error, resets_at = "", None
        while (message := lines.receive()).get("type") != "result":
            kind = message.get("type")
            if kind == "assistant":
                error = words(message, "error")
                self._note_reply(
                    part(message, "message"),
                    replies,
                    is_spoken=not error and not message.get("parent_tool_use_id"),
                )
            elif kind == "control_request":
                self._answer(lines, message)
            elif kind == "rate_limit_event":
                limit = part(message, "rate_limit_info")
                resets_at = limit.get("resetsAt") if limit.get("status") == "rejected" else None
        self._settle_usage(message, sum(replies.values(), Counter()))
        if message.get("is_error"):
            said = words(message, "result") or json.dumps(message.get("errors"))
            status = message.get("api_error_status")
            if status == 429 or error in ("rate_limit", "billing_error"):
                raise self.limited(said, resets_at)
            if status == 401 or error == "authentication_failed":
                raise self.not_logged_in(said)
            raise self.failed(said)

    def _note_reply(
        self, reply: Json, replies: dict[str, Counter[str]], *, is_spoken: bool
    ) -> None:
        """A reply comes once for each of its blocks, with its usage so far."""
        before = replies.get(words(reply, "id"), Counter())
        now = replies[words(reply, "id")] = before | _tokens(part(reply, "usage"))
        self.watcher.used(Spending(**now - before))
        for block in parts(reply, "content"):
            if block.get("type") == "tool_use":
                self.watcher.did(whole_title(words(block, "name"), part(block, "input")))
            elif is_spoken and words(block, "text").strip():
                self.watcher.said(words(block, "text"))

    def _settle_usage(self, result: Json, reported: Counter[str]) -> None:
        total = money(result.get("total_cost_usd"))  # for the whole session
        cost = None if total is None else max(0.0, total - self._cost)
        self._cost = total or self._cost
        self.watcher.used(
            Spending(**_tokens(part(result, "usage")) - reported, cost_usd=cost or None)
        )

    def _answer(self, lines: Lines, message: Json) -> None:
        request = part(message, "request")
        reply: Json = {"subtype": "error", "error": "A worker does not serve this."}
        if request.get("subtype") == "can_use_tool":
            decision = self._decide(words(request, "tool_name"), part(request, "input"))
            reply = {"subtype": "success", "response": decision}
        lines.send(
            {
                "type": "control_response",
                "response": {"request_id": message.get("request_id"), **reply},
            }
        )

    def _decide(self, tool: str, given: Json) -> Json:
        if tool != QUESTION_TOOL:
            answer = self.watcher.ask(tool, given)
        elif asked := questions.read_questions(given):
            answer = self.watcher.ask_questions(asked)
        else:
            answer = Answer(False, "Ask this with the intentd tool `ask`.")
        if not answer.allowed:
            return {"behavior": "deny", "message": answer.note}
        updated = questions.with_answers(given, answer.answers) if answer.answers else given
        return {"behavior": "allow", "updatedInput": updated}


def _tokens(usage: Json) -> Counter[str]:
    return Counter(
        input_tokens=amount(usage, "input_tokens", "cache_creation_input_tokens"),
        output_tokens=amount(usage, "output_tokens"),
        cached_tokens=amount(usage, "cache_read_input_tokens"),
    )


DRIVER = ClaudeCodeDriver
