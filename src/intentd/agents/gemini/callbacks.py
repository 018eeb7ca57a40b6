"""Gemini CLI's callbacks. The window is the client's process, which outlives `/clear`."""

from __future__ import annotations

import os

from intentd.agents.gemini import CLIENT, EDIT_TOOLS, SUBAGENT_TOOL, transcript
from intentd.agents.window import callback, context
from intentd.agents.window.callback import identifier, text
from intentd.agents.window.records import Lock, Window, key_of
from intentd.agents.window.turns import Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event


def answer(event: Event) -> Event | None:
    name, tool = text(event, "hook_event_name"), text(event, "tool_name")
    if (window := _window_of(event)) is None:
        return None
    turn = Turn(window)
    if name == "AfterTool":
        if tool == SUBAGENT_TOOL:
            _count_subagent(window, is_starting=False)
        _read_on(turn)
        return callback.add_context(name, turn.finish_tool(subagent=bool(window.subagents)))
    if name == "BeforeTool" and tool == SUBAGENT_TOOL:
        _count_subagent(window, is_starting=True)
    elif name == "BeforeTool" and tool in EDIT_TOOLS:
        paths = [*filter(None, [text(event, "tool_input", "file_path")])]
        warning = turn.plan_edit(paths, text(event, "cwd"))
        return {"decision": "deny", "reason": warning} if warning else None
    elif name == "SessionStart":
        # No catch-up yet: after `/clear`, Gemini CLI drops what this callback gives it.
        if text(event, "source") in ("startup", "clear") and not window.turn_began:
            turn.begin_empty()
    elif name == "BeforeAgent":
        Window.change(window.key, subagents=[])  # an interrupted one makes no last callback
        # Not sooner: when a session is resumed, SessionStart names a file that is never used.
        _open_transcript(window, text(event, "transcript_path"))
        _read_on(turn)
        return callback.add_context(name, turn.start(text(event, "prompt")))
    elif name == "AfterAgent":
        return callback.extend_turn(_end_turn(turn))
    elif name == "Notification" and text(event, "notification_type") == "ToolPermission":
        from intentd.agents.gemini import away

        away.tell_of_dialog(turn, event)
    elif name == "SessionEnd":
        _report_usage(turn)
        if text(event, "reason") != "clear":
            turn.end_session()
    return None


def _window_of(event: Event) -> Window | None:
    if not (session := identifier(event, "session_id")):
        return None
    window = Window.load(key_of(CLIENT.name, os.getppid()))
    name = text(event, "hook_event_name")
    if window and window.session == session and name != "SessionStart":
        return window

    from intentd.agents.gemini.host import find_host
    from intentd.agents.window import identifying

    if (host := find_host()) is None or host.serves_an_editor:
        return None
    window = Window.load(key_of(CLIENT.name, host.pid))
    if window and window.session == session and identifying.is_open(window):
        return window
    # `/resume` changes the session with no callback, so the next prompt is the first to show it.
    if name not in ("SessionStart", "BeforeAgent"):
        return None
    about = {"session": session, "folder": text(event, "cwd")}
    window = identifying.describe(
        CLIENT.name, host.pid, host.pid, attended=host.is_attended(), **about
    )
    return identifying.register(window)


def _open_transcript(window: Window, path: str) -> None:
    """What it holds so far is history: no task's cost, but perhaps a copy of a tainted one."""
    if not path or path == window.transcript:
        return
    from intentd.agents.window import usage

    history = transcript.Stretch(path, 0)
    usage.skip_history(window.session_key, transcript.counter(path, window.session))
    is_traced = context.is_traced(window)
    if history.has_checkpoint() or (history.is_import() and not is_traced):
        context.note_origin(window, context.UNKNOWN_ORIGIN)
    elif not is_traced:
        context.note_origin(window, "")
    window.transcript, window.read_through = path, history.end
    Window.change(window.key, transcript=path, read_through=history.end)


def _read_on(turn: Turn) -> None:
    """Only the transcript shows that the model's context has been replaced."""
    window = turn.window
    news = transcript.Stretch(window.transcript, window.read_through)
    if news.has_checkpoint():
        context.note_origin(window, context.UNKNOWN_ORIGIN)
    if news.has_checkpoint() or news.was_compressed():
        turn.owe_catch_up()
    if news.end != window.read_through:
        Window.change(window.key, read_through=news.end)


def _count_subagent(window: Window, *, is_starting: bool) -> None:
    """Nothing marks a subagent's calls. So while one is at work, every call counts as its."""
    with Lock():
        if now := Window.load(window.key):
            now.subagents = [*now.subagents, SUBAGENT_TOOL] if is_starting else now.subagents[1:]
            window.subagents = now.subagents
            now.save()


def _end_turn(turn: Turn) -> str | None:
    """A notice, if the turn should go on."""
    from intentd.agents.gemini import away

    window = turn.window
    if window.subagents:  # one that was refused makes no last callback
        Window.change(window.key, subagents=[])
    _report_usage(turn)
    if failure := transcript.tail(window.transcript).failure(since=window.turn_began):
        turn.fail(limited=transcript.is_limit(failure))
        return None
    return turn.end(can_extend=True) or away.await_notice(turn)


def _report_usage(turn: Turn) -> None:
    from intentd.agents.window import usage

    if turn.token and turn.window.transcript:
        window = turn.window
        count = transcript.counter(window.transcript, window.session)
        usage.report(turn.token, window.session_key, count)
