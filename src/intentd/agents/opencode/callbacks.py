"""The events that our plugin sends. The window is the id that the plugin made up for it."""

from __future__ import annotations

from intentd.agents.opencode import CLIENT, hosting
from intentd.agents.window import context
from intentd.agents.window.callback import identifier, text
from intentd.agents.window.records import Window, key_of
from intentd.agents.window.turns import Turn
from intentd.protocol.prompts import patched_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event
    from intentd.agents.window.news_watch import NewsWatch
    from intentd.agents.window.records import Ledger


def answer(event: Event, news: NewsWatch | None = None) -> Event | None:
    name, window_id = text(event, "event"), identifier(event, "window")
    if name == "command_line" and type(event.get("pid")) is int:
        from intentd.agents.window import processes

        return {"words": processes.arguments(event["pid"])[1:]}
    if name == "screens":
        return {"screens": hosting.screens()}
    window, session = Window.load(key_of(CLIENT.name, window_id)), identifier(event, "session")
    is_new = window is None or window.session != session
    if window_id and is_new and name in ("opened", "turn_started"):
        window = _register(event, in_turn=name == "turn_started")
    if name in ("turn_ended", "turn_failed", "used"):
        hosting.end_stray_run(session, window)
    if window is None:
        return None
    turn = Turn(window, news)
    if name in ("turn_started", "subagent_started") and type(event.get("host")) is int:
        hosting.note_sessions(event["host"], session, event["sessions"], window)
        turn.follow(text(event, "cwd") or window.folder)
    if name == "tool_finished":
        is_aside = event.get("subagent") is True or session not in ("", window.session)
        return _given("context", turn.finish_tool(subagent=is_aside))
    if name == "edit_planned":
        paths = [*filter(None, [text(event, "path")]), *patched_paths(text(event, "patch"))]
        return _given("warning", turn.plan_edit(paths, text(event, "cwd")))
    if name == "turn_started":
        if event.get("empty") is True:
            turn.begin_empty()
        elif "origin" in event and not context.is_traced(window):
            context.note_origin(window, text(event, "origin"))
        return _given("context", turn.start(text(event, "prompt")))
    if name in ("permission", "question") and turn.token and window.attended:
        return _ask(turn, event) if name == "permission" else _ask_questions(turn, event)
    if name == "compacted":
        turn.owe_catch_up()
    elif name == "used":
        _report_usage(turn, event)
    elif name == "turn_failed":
        _report_usage(turn, event)
        turn.fail(limited=event.get("limited") is True, resets_at=event.get("resets_at"))
    elif name == "turn_ended":
        _report_usage(turn, event)
        # OpenCode cannot extend a turn. The window's poll starts the next one.
        turn.end(can_extend=False, interrupted=event.get("aborted") is True)
    elif name == "closed":
        window.drop()
        turn.end_session()
    return None


def _given(name: str, value: str | None) -> Event | None:
    return {name: value} if value else None


def _register(event: Event, *, in_turn: bool) -> Window | None:
    import time

    from intentd.agents.window import identifying

    if type(event.get("pid")) is not int:
        return None
    window = identifying.describe(
        CLIENT.name,
        text(event, "window"),
        event["pid"],
        session=identifier(event, "session"),
        folder=text(event, "cwd"),
        attended=event.get("attended") is True,
    )
    window.inbox, window.turn_began = text(event, "inbox"), time.time() if in_turn else 0.0
    return identifying.register(window)


def _ask(turn: Turn, event: Event) -> Event | None:
    from intentd.agents.window.relay import relay, told_to_end

    tool, tool_input = text(event, "tool"), event.get("input")
    if not (tool and isinstance(tool_input, dict)):
        return None
    # Its patterns are only pieces of the command line, and nobody should approve by those.
    if tool in ("bash", "shell") and not text(tool_input, "command"):
        return None
    folder, cwd = turn.window.folder, text(event, "cwd")
    decided = relay(turn.token, tool, tool_input, folder=folder, cwd=cwd, withdrawn=told_to_end())
    if decided is None:
        return None
    return {"decision": "allow"} if decided.allowed else {"decision": "deny", "note": decided.note}


def _ask_questions(turn: Turn, event: Event) -> Event | None:
    from intentd.agents.window.relay import question, relay_dialog, told_to_end

    if not isinstance(questions := event.get("questions"), list):
        return None
    worded = [
        question(text(each, "question"), each.get("options"), multiple=each.get("multiple"))
        for each in questions
    ]
    if (decided := relay_dialog(turn.token, worded, withdrawn=told_to_end())) is None:
        return None
    if decided.allowed or not decided.note:
        return {"answers": decided.answers}
    # Dismissing the dialog has no place for a reason, so the reason stands in for each answer.
    return {"answers": [[decided.note]] * len(worded)}


def _report_usage(turn: Turn, event: Event) -> None:
    from intentd.agents.window import usage

    replies = event.get("replies")
    if not (turn.token and isinstance(replies, list) and replies):
        return

    def total(*names: str) -> int:
        return sum(usage.number(reply, "tokens", *names) for reply in replies)

    def count(_: Ledger) -> tuple[str, list[int]]:
        fresh = total("input") + total("cache", "write")
        counts = [fresh, total("output") + total("reasoning"), total("cache", "read")]
        return text(replies[-1], "id"), counts

    usage.report(turn.token, key_of(CLIENT.name, turn.window.session), count)
