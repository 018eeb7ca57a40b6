"""Claude Code's callbacks. The window is the client's process, which outlives `/clear`."""

from __future__ import annotations

import binascii
import json
import os

from intentd.agents.claude_code import CLIENT, QUESTION_TOOL
from intentd.agents.window import callback, context
from intentd.agents.window.callback import identifier, text
from intentd.agents.window.records import Lock, Session, Window, create, key_of, place, remove
from intentd.agents.window.turns import Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event
    from intentd.agents.window.news_watch import NewsWatch


_EMPTY = ("startup", "clear")
# Its dialog also chooses how the plan is carried out, which a yes or no cannot stand for.
_PLAN = "ExitPlanMode"


def answer(event: Event) -> Event | None:
    pid = os.environ.get("CLAUDE_PID", "")
    return answer_for(int(pid), event) if pid.isdecimal() else None


def answer_for(pid: int, event: Event, news: NewsWatch | None = None) -> Event | None:
    name, session = text(event, "hook_event_name"), identifier(event, "session_id")
    subagent = bool(event.get("agent_id"))
    if not session:
        return None
    window = Window.load(key_of(CLIENT.name, pid))
    is_new = window is None or window.session != session
    if not subagent and (name == "SessionStart" or (name == "UserPromptSubmit" and is_new)):
        window = _register(event, pid)
    if window is None:
        return None
    turn = Turn(window, news)
    turn.note_callback()
    if not subagent and window.session == session:
        turn.follow(text(event, "cwd"), os.environ.get("CLAUDE_PROJECT_DIR", ""))
    if name in ("PostToolUse", "PostToolUseFailure"):
        remove(_prompt_file(window, event))
        call_id = text(event, "tool_use_id") if name == "PostToolUse" else ""
        return callback.add_context(name, turn.finish_tool(subagent=subagent, call_id=call_id))
    if name in ("SubagentStart", "SubagentStop"):
        _note_subagent(window, text(event, "agent_id"), is_at_work=name == "SubagentStart")
    if name == "PreToolUse":
        return callback.hold_edit(turn.plan_edit(_edited(event), text(event, "cwd")))
    if name == "PermissionRequest":
        return _ask(turn, event)
    if subagent or window.session != session:
        return None
    if name == "SessionStart":
        is_empty = text(event, "source") in _EMPTY
        return callback.add_context(name, turn.begin_session(is_empty=is_empty))
    if name == "UserPromptSubmit":
        return callback.add_context(name, turn.start(text(event, "prompt")))
    if name == "Stop":
        if window.subagents and not event.get("background_tasks"):  # they were interrupted
            Window.change(window.key, subagents=[])
        notice = turn.end(can_extend=True)
        _report_usage(turn, event)
        return callback.extend_turn(notice)
    if name == "StopFailure":
        _report_failure(turn, event)
    if name == "SessionEnd":
        _report_usage(turn, event)
        if text(event, "reason") not in ("clear", "resume"):
            turn.end_session()
    return None


def _note_subagent(window: Window, agent_id: str, *, is_at_work: bool) -> None:
    with Lock():
        if now := Window.load(window.key):
            others = [each for each in now.subagents if each != agent_id]
            now.subagents = [*others, agent_id] if is_at_work else others
            now.save()


def _edited(event: Event) -> list[str]:
    if text(event, "tool_name") not in ("Write", "Edit", "MultiEdit", "NotebookEdit"):
        return []
    paths = (text(event, "tool_input", key) for key in ("file_path", "notebook_path"))
    return [path for path in paths if path]


def _register(event: Event, pid: int) -> Window:
    from intentd.agents.claude_code.session_files import counter
    from intentd.agents.window import identifying, usage

    session = identifier(event, "session_id")
    window = identifying.register(
        identifying.describe(
            CLIENT.name,
            pid,
            pid,
            session=session,
            folder=os.environ.get("CLAUDE_PROJECT_DIR") or text(event, "cwd"),
            attended=os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1",
        )
    )
    usage.skip_history(key_of(CLIENT.name, session), counter(text(event, "transcript_path")))
    if text(event, "source") not in _EMPTY and not context.is_traced(window):
        _trace(window, event)
    return window


def _trace(window: Window, event: Event) -> None:
    """Find the conversation that this one was forked from, if there is one."""
    from intentd.agents.claude_code.session_files import origin_of
    from intentd.agents.window import processes

    transcript = text(event, "transcript_path")
    origin = origin_of(transcript)
    if origin or text(event, "source") != "fork":
        context.note_origin(window, origin)
        return
    # A new window's fork has no transcript yet. Meanwhile its command line may name the origin.
    words = [part for word in processes.arguments(window.pid) for part in word.split("=")]
    known = next(
        (w for w in words if w != window.session and Session.load(key_of(CLIENT.name, w))), ""
    )
    origin = known or ("" if transcript else context.UNKNOWN_ORIGIN)
    context.note_origin(window, origin, transcript=transcript)


def _report_usage(turn: Turn, event: Event) -> None:
    from intentd.agents.claude_code.session_files import await_last_reply, counter
    from intentd.agents.window import usage

    if turn.token:
        transcript = text(event, "transcript_path")
        await_last_reply(transcript, text(event, "last_assistant_message"))
        usage.report(turn.token, key_of(CLIENT.name, turn.window.session), counter(transcript))


def _report_failure(turn: Turn, event: Event) -> None:
    from intentd.agents.claude_code.session_files import latest_reset

    _report_usage(turn, event)  # which waits for the transcript
    limited = text(event, "error") in ("rate_limit", "billing_error")
    turn.fail(limited=limited, resets_at=latest_reset(text(event, "transcript_path")))


def _prompt_file(window: Window, event: Event) -> str:
    """The file that exists while a prompt is relayed. The end of the tool's call removes it.

    A prompt carries no id of its call, so the name comes from the call's content.
    """
    tool, given = event.get("tool_name"), event.get("tool_input")
    if tool == QUESTION_TOOL and isinstance(given, dict):  # whose input gains the answers
        given = given.get("questions")
    call = json.dumps([tool, given], sort_keys=True)
    return place("prompts", f"{window.key}-{binascii.crc32(call.encode()):x}")


def _ask(turn: Turn, event: Event) -> Event | None:
    """Relay a permission prompt or a question while Claude Code shows its own dialog for it."""
    from pathlib import Path

    from intentd.agents.claude_code.questions import read_questions, with_answers
    from intentd.agents.claude_code.session_files import status_of
    from intentd.agents.window.relay import relay, relay_dialog, told_to_end

    window, tool, tool_input = turn.window, text(event, "tool_name"), event.get("tool_input")
    # A headless run has no dialog to fall back on, so it would hang on us.
    if not (turn.token and window.attended and tool and isinstance(tool_input, dict)):
        return None
    questions = read_questions(tool_input) if tool == QUESTION_TOOL else []
    if tool == _PLAN or (tool == QUESTION_TOOL and not questions):
        return None
    ended, mark, was_shown = told_to_end(), Path(_prompt_file(window, event)), False

    def withdrawn() -> bool:
        # A refusal in the window ends this process, but after a yes it is left running.
        nonlocal was_shown
        word = status_of(window.pid).word
        was_shown = was_shown or word == "waiting"
        return ended() or not mark.exists() or (was_shown and word in ("busy", "idle"))

    os.close(create(str(mark)))
    try:
        if not questions:
            folder, cwd = window.folder, text(event, "cwd")
            return callback.decide(
                relay(turn.token, tool, tool_input, folder=folder, cwd=cwd, withdrawn=withdrawn)
            )
        answer = relay_dialog(turn.token, questions, withdrawn=withdrawn)
        if answer and answer.allowed:
            return callback.decide(answer, updatedInput=with_answers(tool_input, answer.answers))
        return callback.decide(answer)
    finally:
        mark.unlink(missing_ok=True)
