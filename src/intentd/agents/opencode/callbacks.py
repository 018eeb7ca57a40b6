"""The events that plugin.js sends. The window is the id that the plugin made up for itself."""

from __future__ import annotations

from intentd.agents.opencode import CLIENT
from intentd.agents.window import context
from intentd.agents.window.callback import identifier, text
from intentd.agents.window.records import Window, key_of
from intentd.agents.window.turns import Turn
from intentd.protocol.prompts import patched_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event
    from intentd.agents.window.records import Ledger


def answer(event: Event) -> Event | None:
    name, window_id = text(event, "event"), identifier(event, "window")
    if name == "command_line" and type(event.get("pid")) is int:
        from intentd.agents.window import processes

        return {"words": processes.arguments(event["pid"])[1:]}
    window = Window.load(key_of(CLIENT.name, window_id))
    is_new = window is None or window.session != identifier(event, "session")
    if window_id and is_new and name in ("opened", "turn_started"):
        window = _register(event, in_turn=name == "turn_started")
    if window is None:
        return None
    turn = Turn(window)
    if name == "tool_finished":
        return _given("context", turn.finish_tool(subagent=event.get("subagent") is True))
    if name == "edit_planned":
        paths = [*filter(None, [text(event, "path")]), *patched_paths(text(event, "patch"))]
        return _given("warning", turn.plan_edit(paths, text(event, "cwd")))
    if name == "turn_started":
        if event.get("empty") is True:
            turn.begin_empty()
        elif "origin" in event and not context.is_traced(window):
            context.note_origin(window, text(event, "origin"))
        return _given("context", turn.start(text(event, "prompt")))
    if name == "permission":
        return _ask(turn, event)
    if name == "compacted":
        turn.owe_catch_up()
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
    if not (turn.token and turn.window.attended and tool and isinstance(tool_input, dict)):
        return None
    decided = relay(
        turn.token, tool, tool_input, folder=turn.window.folder, withdrawn=told_to_end()
    )
    if decided is None:
        return None
    return {"decision": "allow"} if decided.allowed else {"decision": "deny", "note": decided.note}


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
