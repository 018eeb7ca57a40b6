"""Codex's callbacks. They name only a thread, so the thread's record leads to the window."""

from __future__ import annotations

from intentd.agents.codex import CLIENT, passing_questions
from intentd.agents.window import callback
from intentd.agents.window.callback import identifier, text
from intentd.agents.window.records import Session, Window, key_of
from intentd.agents.window.turns import Turn
from intentd.protocol.prompts import patched_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event
    from intentd.agents.window.news_watch import NewsWatch
    from intentd.agents.window.relay import Answer

_APP_SERVER_SECONDS = 3


def answer(event: Event, news: NewsWatch | None = None) -> Event | None:
    name, thread_id = text(event, "hook_event_name"), identifier(event, "session_id")
    if not thread_id:
        return None
    key, subagent = key_of(CLIENT.name, thread_id), bool(event.get("agent_id"))
    session = Session.load(key)
    window = Window.load(session.window) if session else None
    is_new = window is None or window.session != thread_id
    if not subagent and (name == "SessionStart" or (name == "UserPromptSubmit" and is_new)):
        window = _register(event) or window
    if window is None:
        return None
    turn = Turn(window, news)
    # After `/clear` the old thread may run on, but the window's news is no longer for it.
    aside = subagent or window.session != thread_id
    turn.note_callback()
    if not aside:
        turn.follow(text(event, "cwd"))
    if name == "UserPromptSubmit" and subagent:
        _note_subagent(event, key)
    if name == "PostToolUse":
        if text(event, "tool_name") == passing_questions.TOOL and not aside:
            passing_questions.relay(turn, event)
        return callback.add_context(name, turn.finish_tool(subagent=aside))
    if name == "PreToolUse" and text(event, "tool_name") == "apply_patch":
        paths = patched_paths(text(event, "tool_input", "command"))
        return callback.hold_edit(turn.plan_edit(paths, text(event, "cwd")))
    if name == "PermissionRequest":
        return callback.decide(_ask(turn, event))
    if name == "Stop" and not subagent:
        _report_usage(turn, event, key)
    if aside:
        return None
    if name == "SessionStart":
        is_empty = text(event, "source") in ("startup", "clear")
        return callback.add_context(name, turn.begin_session(is_empty=is_empty))
    if name == "UserPromptSubmit":
        passing_questions.withdraw_answered(turn, text(event, "prompt"))
        return callback.add_context(name, turn.start(text(event, "prompt")))
    if name == "Stop":
        return callback.extend_turn(_end(turn))
    # The daemon says this a minute late, when the agent may be at work in another window.
    if name == "SessionEnd" and not window.port:
        turn.end_session()
    return None


def _end(turn: Turn) -> str | None:
    """The daemon finishes a turn whose window has closed. That one must not be made longer."""
    from intentd.agents.window.identifying import is_listening

    if not turn.window.port or is_listening(turn.window.port):
        return turn.end(can_extend=True)
    turn.end(can_extend=False)
    turn.end_session()
    return None


def _register(event: Event) -> Window | None:
    import time

    from intentd.agents.codex.host import find_host, window_of
    from intentd.agents.codex.transcript import counter, origin_of
    from intentd.agents.window import context, identifying, usage

    host, thread_id, folder = find_host(), identifier(event, "session_id"), text(event, "cwd")
    if host is None:
        return None
    window = window_of(host, thread_id, folder, None)
    if host.is_daemon:
        from intentd.agents.codex import new_windows
        from intentd.agents.codex.app_server import AppServer, AppServerError

        try:
            with AppServer(answer_seconds=_APP_SERVER_SECONDS) as app:
                window = window_of(host, thread_id, folder, app)
            new_windows.ensure_running()
        except AppServerError:  # its bridge records it at the first tool call, if none has
            return None
    if not identifying.is_open(window):
        return None
    window.turn_began = time.time()  # Codex starts a session only as part of a turn
    window = identifying.register(window)
    transcript, is_fork = text(event, "transcript_path"), text(event, "source") == "fork"
    usage.skip_history(key_of(CLIENT.name, thread_id), counter(transcript))
    if not context.is_traced(window):
        context.note_origin(window, origin_of(transcript) or context.UNKNOWN_ORIGIN * is_fork)
    return window


def _note_subagent(event: Event, session_key: str) -> None:
    from intentd.agents.codex.transcript import thread_counter
    from intentd.agents.window import usage

    if transcript := text(event, "transcript_path"):
        usage.note_subagent(session_key, transcript, thread_counter(transcript))


def _ask(turn: Turn, event: Event) -> Answer | None:
    """No dialog shows while this runs, so the broker takes it only while the user is away."""
    from intentd.agents.window.relay import relay, told_to_end

    window, tool, tool_input = turn.window, text(event, "tool_name"), event.get("tool_input")
    if window.port:  # its bridge relays through the app-server
        return None
    if not (turn.token and window.attended and tool and isinstance(tool_input, dict)):
        return None
    return relay(
        turn.token,
        tool,
        tool_input,
        folder=window.folder,
        cwd=text(event, "cwd"),
        withdrawn=told_to_end(),
        outside_sandbox=tool == "Bash",  # the event does not say whether it would stay inside
        hides_dialog=True,
    )


def _report_usage(turn: Turn, event: Event, session_key: str) -> None:
    from intentd.agents.codex.transcript import counter
    from intentd.agents.window import usage

    if turn.token:
        usage.report(turn.token, session_key, counter(text(event, "transcript_path")))
