"""What a Gemini CLI window does for a user who has run `intentd away`.

Nothing outside the window can start a turn or answer a dialog. But the callback at the end of a
turn can wait for a notice. The window looks busy meanwhile, so it waits only while nobody is there.
"""

import time
from contextlib import suppress
from typing import Any

from intentd.agents.gemini import transcript
from intentd.agents.window import request
from intentd.agents.window.callback import text
from intentd.agents.window.records import Window
from intentd.agents.window.relay import told_to_end
from intentd.agents.window.turns import Turn
from intentd.protocol.names import OWNER
from intentd.text.quoting import one_line

# Polls are short and never hung up on, since the broker takes that for a window that has closed.
_POLL_SECONDS = 2
# Time for a broker to restart. After that the user may be back, and could not say so.
_OUTAGE_SECONDS = 30
_RETRY_SECONDS = 0.5


def await_notice(turn: Turn) -> str | None:
    """Wait for a notice until the user is back, presses Esc, or closes the window."""
    window, began, ended = turn.window, time.time(), told_to_end()

    def is_wanted() -> bool:
        # Gemini CLI leaves a callback running when its turn is cancelled.
        now = Window.load(window.key)
        is_same = now is not None and now.session == window.session and not now.turn_began
        return is_same and not ended() and transcript.tail(window.transcript).cancelled_at() < began

    if not _is_away(turn):
        return None
    answered_at = time.monotonic()
    while is_wanted() and time.monotonic() - answered_at < _OUTAGE_SECONDS:
        try:
            reply = _poll(turn, "wake", _POLL_SECONDS)
        except request.Down as error:
            if isinstance(error, request.Lost):
                Window.change(window.key, notice_in_doubt=True)
            time.sleep(_RETRY_SECONDS)
            continue
        answered_at = time.monotonic()
        if notice := text(reply, "notice"):
            if is_wanted():
                return notice
            Window.change(window.key, notice_in_doubt=True)  # the bridge hands it back
        elif not reply.get("away"):
            break
    return None


def tell_of_dialog(turn: Turn, event: dict[str, Any]) -> None:
    """The user cannot answer it from afar, but should know that the work has stopped."""
    if not _is_away(turn):
        return
    named = (text(event, "details", key) for key in ("command", "filePath", "toolDisplayName"))
    about = ": ".join(filter(None, [text(event, "details", "title"), *named]))
    words = f"Gemini CLI waits at a dialog that only its window can answer. {one_line(about, 300)}"
    with suppress(request.Down):
        person = request.call(turn.token, "GET", "/me").get("person") or OWNER
        request.send(turn.token, "send_message", {"text": words}, to={"participants": [person]})


def _is_away(turn: Turn) -> bool:
    with suppress(request.Down):
        return bool(turn.token and turn.window.attended and _poll(turn, "none", 0).get("away"))
    return False


def _poll(turn: Turn, route: str, seconds: float) -> dict[str, Any]:
    target = f"/window/wake?wait={seconds}&route={route}"
    return request.call(turn.token, "POST", target, seconds=seconds + request.ANSWER_SECONDS)
