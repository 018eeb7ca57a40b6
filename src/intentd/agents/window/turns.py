"""What a callback tells the broker about a turn, and what it gets for the model to read."""

# ruff: noqa: PTH116
from __future__ import annotations

import os
import time

from intentd.agents.window import checkout, context, request
from intentd.agents.window.records import Agent, Window, create, place, remove

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from intentd.agents.window.news_watch import NewsWatch

_TOOL_CALL_SECONDS = 1.5
# A broker that hangs then costs one wait in this time, and not one for every tool call.
_LEFT_ALONE_SECONDS = 30
_SILENCE_MARK = "broker-silent"

# The prefix of our notice, and the tags in which clients wrap prompts that nobody typed.
NOT_TYPED = ("intentd notice", "<task-notification>", "<cross-session-message", "<hook_prompt")
KEPT_UNREAD = (
    "[These items stay unread for the main conversation, so calling inbox again shows them again.]"
)
CATCH_UP_HEADING = "Where you stand in intentd (automatic, not the user speaking):"


class Turn:
    """One window's turn. If the broker is down or the window has not joined, methods give None."""

    def __init__(self, window: Window, news: NewsWatch | None = None) -> None:
        """Only a process that outlives the callback has `news`."""
        self.window, self._news = window, news
        agent = Agent.load(window.agent)
        self.token = agent.token if agent else ""

    def note_callback(self) -> None:
        if not self.window.has_callbacks:
            Window.change(self.window.key, has_callbacks=True)

    def follow(self, cwd: str, opened_in: str = "") -> None:
        """Move the window if its shell has entered or left a worktree."""
        if cwd == self.window.folder:
            return
        folder = checkout.folder_for(cwd, opened_in or self.window.folder)
        if folder and folder != self.window.folder:
            from intentd.agents.window.identifying import move

            move(self.window, folder)

    def start(self, prompt: str) -> str | None:
        Window.change(self.window.key, turn_began=time.time())
        typed = not any(mark in prompt for mark in NOT_TYPED)
        answered = self._signal("turn_started", by_human=typed and self.window.attended) is not None
        # A catch-up quotes others, so it never joins a notice. It waits for a tool's result.
        return self.catch_up() if answered and typed else None

    def plan_edit(self, paths: list[str], cwd: str) -> str | None:
        """A warning, if the edit should be held back."""
        inside = checkout.project_paths(paths, cwd, self.window.folder)
        reply = self._signal_briefly("edit_planned", paths=inside) if inside else None
        return reply.get("warning") if reply else None

    def finish_tool(self, *, subagent: bool, call_id: str = "") -> str | None:
        """A subagent is told of no news: the inbox is its parent's to read."""
        shown_through = self.window.batches.get(call_id)
        if shown_through and not subagent:
            Window.change(self.window.key, own_batch=call_id)
            self._signal_briefly("inbox_shown", event_id=shown_through)
        reply = self._tool_finished(can_notify=not subagent)
        if subagent:
            return KEPT_UNREAD if shown_through else None
        if reply is None:
            return None
        return "\n".join(filter(None, [self.catch_up(), reply.get("notice")])) or None

    def end(self, *, can_extend: bool, interrupted: bool = False) -> str | None:
        """A notice, if the turn should go on."""
        if self.window.owed_context and not _was_silent():
            self._settle_context()
        name = "turn_interrupted" if interrupted else "turn_ended"
        reply = self._signal(name, can_notify=can_extend)
        notice: str | None = reply.get("notice") if reply else None
        doubt = {"notice_in_doubt": True} if can_extend and self.token and reply is None else {}
        Window.change(self.window.key, turn_began=time.time() if notice else 0.0, **doubt)
        return notice

    def fail(self, *, limited: bool, resets_at: object = None) -> None:
        """`resets_at` is in seconds since 1970, if the client knows when a limit ends."""
        self._signal("turn_failed", **failure_fields(limited, resets_at))
        Window.change(self.window.key, turn_began=0.0)

    def end_session(self) -> None:
        self._signal("session_ended")

    def begin_empty(self) -> None:
        """Note an empty context. A compacted one is not: its summary carries on what was read."""
        context.note_empty(self.window)
        self._settle_context()

    def begin_session(self, *, is_empty: bool) -> str | None:
        """Note that a session has begun, and return the catch-up."""
        if is_empty:
            self.begin_empty()
        self.owe_catch_up()
        return self.catch_up()

    def owe_catch_up(self) -> None:
        self.window.owed_catch_up = True
        Window.change(self.window.key, owed_catch_up=True)

    def catch_up(self) -> str | None:
        """A summary of the agent's open work, if the model is owed one and there is any."""
        if not (self._settle_context() and self.window.owed_catch_up):
            return None
        try:
            status = request.call(self.token, "GET", "/status", seconds=_TOOL_CALL_SECONDS)
        except request.Down:
            return None
        Window.change(self.window.key, owed_catch_up=False)

        import msgspec

        from intentd.protocol.views import Status
        from intentd.text.catch_up import catch_up, has_work

        now = msgspec.convert(status, Status)
        return f"{CATCH_UP_HEADING}\n{catch_up(now)}" if has_work(now) else None

    def _tool_finished(self, *, can_notify: bool) -> dict[str, Any] | None:
        news, branch = self._news, checkout.branch_of(self.window.folder)
        if news and news.stands_in(self.token, branch, can_notify=can_notify):
            return {}
        reply = self._signal_briefly("tool_finished", can_notify=can_notify)
        if news and reply is not None:
            news.begin(self.token, branch, can_notify=can_notify)
        return reply

    def _settle_context(self) -> bool:
        try:
            if self.token:
                context.settle(self.window, self.token, is_acting=False)
        except request.Down:
            return False
        return bool(self.token)

    def _signal_briefly(self, name: str, **fields: Any) -> dict[str, Any] | None:
        return None if _was_silent() else self._signal(name, seconds=_TOOL_CALL_SECONDS, **fields)

    def _signal(self, name: str, **fields: Any) -> dict[str, Any] | None:
        if not self.token:
            return None
        mark = place(_SILENCE_MARK)
        try:
            branch = checkout.branch_of(self.window.folder)
            reply = request.signal(self.token, name, branch=branch, **fields)
        except request.Silent:
            os.close(create(mark, os.O_TRUNC))
            return None
        except request.Refused as refusal:
            if refusal.status in (422, 500):  # from a broker that is older, or has lost its files
                from intentd.client.daemon import renew_in_background

                renew_in_background()
            return None
        except request.Down:
            return None
        remove(mark)
        return reply


def failure_fields(limited: bool, resets_at: object) -> dict[str, Any]:
    if not (isinstance(resets_at, int | float) and 0 < resets_at < 10**11):
        return {"limited": limited}
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(resets_at))
    return {"limited": limited, "resets_at": moment}


def _was_silent() -> bool:
    try:
        return 0 <= time.time() - os.stat(place(_SILENCE_MARK)).st_mtime < _LEFT_ALONE_SECONDS
    except OSError:
        return False
