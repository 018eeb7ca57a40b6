"""Driving any agent that speaks version 1 of the Agent Client Protocol."""

import intentd
from intentd.agent_shell import SERVER
from intentd.agents.driving.driver import (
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
from intentd.agents.driving.rpc import RpcDriver, RpcError
from intentd.checkout_paths import is_plain_edit
from intentd.protocol.views import Spending
from intentd.protocol.workers import MOST_TEXT

_NEEDS_LOGIN = (-32000, 401)
_LIMITS = (429, -32003)
_CAN: Json = {"session": {"tokenUsage": {}}}
_MOST_CALLS_KEPT = 200
# Modes in which a person is asked, under the names that agents give them.
_ASKING_MODES = ("default", "manual", "ask", "workspace-write", "approve")
_DECIDING_MODES = (
    "auto",
    "agent",
    "yolo",
    "bypasspermissions",
    "full-access",
    "agent-full-access",
    "smart_approve",
)


class AcpDriver(RpcDriver):
    """For a client under `[workers.clients]`, the runner sets `title`, `program` and `options`."""

    login = "Log in to it in your own terminal"
    options: tuple[str, ...] = ()

    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        super().__init__(setting, watcher)
        self.session = ""
        self._is_in_turn = False
        self._counts_each_call = False
        self._message = ""
        self._cost: float | None = 0.0 if setting.session is None else None
        self._tool_calls: dict[str, Json] = {}

    def arguments(self) -> list[str]:
        return list(self.options)

    def open(self, lines: Lines) -> str:
        about = {"name": "intentd", "version": intentd.__version__}
        try:
            agent = self.call(
                lines, "initialize", protocolVersion=1, clientCapabilities=_CAN, clientInfo=about
            )
            if agent.get("protocolVersion") != 1:
                raise Halt(
                    "cannot_start",
                    f"{self.title} does not speak version 1 of the Agent Client Protocol",
                )
            opened = self._open_session(lines, part(agent, "agentCapabilities"))
            self._choose_asking_mode(lines, part(opened, "modes"))
        except RpcError as error:
            raise self.halt_for(error) from None
        return self.session

    def _open_session(self, lines: Lines, can: Json) -> Json:
        setting = self.setting
        server = {
            "name": SERVER,
            "command": setting.bridge[0],
            "args": setting.bridge[1:],
            "env": [{"name": k, "value": v} for k, v in setting.bridge_variables.items()],
        }
        place = {"cwd": str(setting.folder), "mcpServers": [server]}
        if setting.session is None:
            opened = self.call(lines, "session/new", **place)
            self.session = words(opened, "sessionId")
            if not (0 < len(self.session) <= 256 and self.session.isprintable()):
                raise Halt("crashed", f"{self.title} gave no usable session id")
            return opened
        resumes = part(can, "sessionCapabilities").get("resume") is not None
        if not (resumes or can.get("loadSession")):
            raise SessionLost
        self.session = setting.session
        try:
            method = "session/resume" if resumes else "session/load"
            return self.call(lines, method, sessionId=self.session, **place)
        except RpcError as error:
            if error.code in _LIMITS:
                raise
            raise SessionLost from None

    def _choose_asking_mode(self, lines: Lines, modes: Json) -> None:
        current, offered = (
            words(modes, "currentModeId"),
            [words(each, "id") for each in parts(modes, "availableModes")],
        )
        if current in _ASKING_MODES:
            return
        if asking := next((each for each in _ASKING_MODES if each in offered), None):
            self.call(lines, "session/set_mode", sessionId=self.session, modeId=asking)
        elif current.lower() in _DECIDING_MODES:
            reason = f"{self.title} is in a mode that asks no permissions, and offers no other"
            raise Halt("cannot_start", reason, current)

    def take_turn(self, lines: Lines, prompt: str) -> None:
        self._is_in_turn = True
        try:
            text = [{"type": "text", "text": prompt}]
            result = self.call(lines, "session/prompt", sessionId=self.session, prompt=text)
        except RpcError as error:
            raise self.halt_for(error) from None
        finally:
            self._is_in_turn = False
            self._end_message()
        if not self._counts_each_call:
            self.count(result)

    def count(self, result: Json) -> None:
        usage = part(result, "usage")
        spent = Spending(
            input_tokens=amount(usage, "inputTokens", "cachedWriteTokens"),
            output_tokens=amount(usage, "outputTokens"),
            cached_tokens=amount(usage, "cachedReadTokens"),
        )
        self.watcher.used(spent)

    def halt_for(self, error: RpcError) -> Halt:
        if self.is_limit(error):
            resets = (error.data.get(name) for name in ("resetsAt", "resets_at", "resetAt"))
            return self.limited(error.said, next(filter(None, resets), None))
        if error.code in _NEEDS_LOGIN:
            return self.not_logged_in(error.said)
        return self.failed(error.said)

    def is_limit(self, error: RpcError) -> bool:
        return error.code in _LIMITS

    def note(self, method: str, params: Json) -> None:
        """Outside a turn, the updates are a resumed session's history."""
        update = part(params, "update")
        kind = words(update, "sessionUpdate") if method == "session/update" else ""
        if kind == "usage_update":
            self._note_cost(part(update, "cost"))
        elif not self._is_in_turn:
            return
        elif kind == "token_usage" and (usage := part(update, "usage")):
            self._note_call(usage)
        elif kind == "agent_message_chunk":
            self._message = (self._message + words(part(update, "content"), "text"))[-MOST_TEXT:]
        elif kind in ("tool_call", "tool_call_update"):
            self._end_message()
            known = self._known(update)
            if known.get("rawInput") or update.get("status") in ("in_progress", "completed"):
                self._show_once(known)

    def _show_once(self, call: Json) -> None:
        if not call.get("was_shown") and (title := self.title_of(call)):
            self.watcher.did(title)
            call["was_shown"] = True

    def title_of(self, call: Json) -> str:
        """Empty while too little is known of the call."""
        return words(call, "title") or words(call, "kind")

    def _note_cost(self, cost: Json) -> None:
        """It is the session's running total, and a resumed session starts with its earlier cost."""
        if cost.get("currency") == "USD" and (total := money(cost.get("amount"))) is not None:
            if self._cost is not None and total > self._cost:
                self.watcher.used(Spending(cost_usd=total - self._cost))
            self._cost = total

    def _note_call(self, usage: Json) -> None:
        """One call of the model. Unlike at a turn's end, its input includes what was cached."""
        self._counts_each_call = True
        output, cached = amount(usage, "outputTokens"), amount(usage, "cachedReadTokens")
        uncached = max(0, amount(usage, "totalTokens") - output - cached)
        self.watcher.used(
            Spending(input_tokens=uncached, output_tokens=output, cached_tokens=cached)
        )

    def _end_message(self) -> None:
        if self._message.strip():
            self.watcher.said(self._message.strip())
        self._message = ""

    def _known(self, call: Json) -> Json:
        """A request for permission may name only a call that an earlier update described."""
        known = self._tool_calls.setdefault(words(call, "toolCallId"), {})
        known |= {name: value for name, value in call.items() if value}
        if len(self._tool_calls) > _MOST_CALLS_KEPT:
            del self._tool_calls[next(iter(self._tool_calls))]
        return known

    def answer(self, method: str, params: Json) -> Json | None:
        if method != "session/request_permission":
            return None
        self._end_message()
        call = self._known(part(params, "toolCall"))
        options = {words(each, "kind"): each.get("optionId") for each in parts(params, "options")}
        allowed = self._is_free(call) or self.ask(call)
        # An answer covers one call, so an option that would last is never chosen.
        if (option := options.get("allow_once" if allowed else "reject_once")) is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": option}}

    def ask(self, call: Json) -> bool:
        return self.watcher.ask(*self._prompt_for(call)).allowed

    def _is_free(self, call: Json) -> bool:
        paths = [
            words(each, "path")
            for each in (*parts(call, "locations"), *parts(call, "content"))
            if "path" in each
        ]
        given = part(call, "rawInput")
        paths += filter(
            None, (words(given, key) for key in ("path", "file_path", "filePath", "filepath"))
        )
        is_edit = words(call, "kind") == "edit" and bool(paths)
        return is_edit and all(is_plain_edit(each, self.setting.folder) for each in paths)

    def _prompt_for(self, call: Json) -> tuple[str, Json]:
        given = part(call, "rawInput")
        if words(call, "kind") == "execute" and "command" in given:
            return "shell", given
        shown = {name: call[name] for name in ("title", "locations", "content") if name in call}
        return words(call, "kind") or "tool", shown | ({"input": given} if given else {})
