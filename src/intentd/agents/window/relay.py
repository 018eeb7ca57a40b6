"""Putting a client's prompt or question in the user's queue, and waiting for the answer."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from intentd.agent_shell import PROMPT_SECONDS
from intentd.agents.window import request
from intentd.checkout_paths import place_of_prompt
from intentd.process import signals
from intentd.protocol.prompts import TITLE_WIDTH, whole_title
from intentd.text.quoting import one_line

_WAIT_SECONDS = 50
_RETRY_SECONDS = 0.5
# After these a client ends the callback, with its dialog still up. The hour is what an entry has
# until `intentd install` renews it.
_TIMEOUTS_SECONDS = (3600, PROMPT_SECONDS)
_TIMEOUT_SLACK_SECONDS = 5


class Answer(NamedTuple):
    allowed: bool
    reason: str
    # The same, but only if the approver wrote something.
    note: str
    # One list for each question, if questions were asked and answered.
    answers: Sequence[Sequence[str]] = ()


def relay(
    token: str,
    tool: str,
    tool_input: dict[str, Any],
    *,
    folder: str,
    withdrawn: Callable[[], bool],
    cwd: str | None = None,
    outside_sandbox: bool = False,
    hides_dialog: bool = False,
) -> Answer | None:
    """Ask the user through the broker. None leaves the prompt to the client's own dialog.

    So does an input that is too large for the broker, since nobody should approve a part of one.
    `folder` is the window's, and `cwd` is where its shell now is.
    """
    title = one_line(whole_title(tool, tool_input), TITLE_WIDTH)
    body = {"title": title, "tool": tool, "input": tool_input, "hides_dialog": hides_dialog}
    body |= place_of_prompt(tool, tool_input, folder, cwd) | {"outside_sandbox": outside_sandbox}
    return _decided(token, "request_permission", body, withdrawn)


def question(text: str, options: Any, *, multiple: object = False) -> dict[str, Any]:
    """A client's question. A choice is only its label, so what each means goes below the text."""
    listed = [(each["label"], each.get("description")) for each in options or ()]
    meanings = [f"{label}: {meaning}" for label, meaning in listed if meaning and meaning != label]
    choices = [label for label, _ in listed]
    return {"text": "\n".join([text, *meanings]), "choices": choices, "multiple": multiple is True}


def relay_dialog(
    token: str, questions: list[dict[str, Any]], *, withdrawn: Callable[[], bool]
) -> Answer | None:
    """Like `relay`, for a dialog of questions. Each is made by `question`."""
    return _decided(token, "ask_question", {"questions": questions, "is_dialog": True}, withdrawn)


def _decided(
    token: str, kind: str, body: dict[str, Any], withdrawn: Callable[[], bool]
) -> Answer | None:
    began, hides_dialog = time.monotonic(), body.get("hides_dialog", False)
    while True:
        try:
            asked = request.send(token, kind, body)
        except request.Down:
            return None
        approval = _await_decision(token, asked["approval_id"], withdrawn, hides_dialog)
        if approval is None:
            with suppress(request.Down):  # then the end of the turn retires it
                _withdraw(token, asked, time.monotonic() - began)
            return None
        # It expires if the machine sleeps, and the dialog still blocks afterwards.
        if approval["status"] != "expired" or hides_dialog or withdrawn():
            break
    if approval["status"] not in ("approved", "rejected") or withdrawn():
        return None
    note = f": {one_line(approval['text'], 2000)}" if approval.get("text") else "."
    who = "A rule of " * bool(approval.get("rules")) + approval["decided_by"]
    reason = f"{who} {approval['status']} this through intentd{note}"
    written = reason if approval.get("text") else ""
    return Answer(approval["status"] == "approved", reason, written, approval.get("answers", ()))


def _withdraw(token: str, asked: dict[str, Any], waited_seconds: float) -> None:
    """An approval that stayed would look answerable, though no answer could reach the window."""
    approval_id = asked["approval_id"]
    if all(abs(waited_seconds - each) > _TIMEOUT_SLACK_SECONDS for each in _TIMEOUTS_SECONDS):
        settled = {"text": "It was settled in the window."}
        request.send(token, "cancel_approval", settled, approval_id=approval_id)
        return
    text = f"The window is still blocked on {approval_id}, which can now be answered only there."
    request.send(token, "cancel_approval", {"text": text}, approval_id=approval_id)
    request.send(token, "send_message", {"text": text}, to={"participants": asked["recipients"]})


def _await_decision(
    token: str, approval_id: str, withdrawn: Callable[[], bool], hides_dialog: bool
) -> dict[str, Any] | None:
    target = f"/approvals/{approval_id}?wait={_WAIT_SECONDS}"
    seconds = _WAIT_SECONDS + request.ANSWER_SECONDS
    while not withdrawn():
        try:
            approval = request.call(token, "GET", target, seconds=seconds, unless=withdrawn)
        except (request.Abandoned, request.Refused):
            break
        except request.Down:
            # The approval outlives a restart, but a hidden dialog must not wait for one.
            if hides_dialog:
                break
            time.sleep(_RETRY_SECONDS)
            continue
        if approval["status"] != "pending":
            return approval
    return None


def told_to_end() -> Callable[[], bool]:
    """A client ends the callback when its dialog is answered, and the approval must go with it."""
    told = threading.Event()
    signals.on_ending(lambda *_: told.set())
    parent = os.getppid()
    return lambda: told.is_set() or os.getppid() != parent
