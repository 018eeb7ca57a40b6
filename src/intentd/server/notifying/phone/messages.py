"""What a phone is sent: a card for a decision, a summary of several, alerts and a test."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.server.notifying import news
from intentd.server.notifying.phone.ntfy import MOST_BUTTONS, bearer
from intentd.server.notifying.phone.records import Answer, Card, Phone
from intentd.store import log, tokens
from intentd.store.entries import Entry
from intentd.subjects.approvals import reads as approvals
from intentd.subjects.approvals.records import Approval
from intentd.text import notices
from intentd.text.quoting import one_line

Message = dict[str, Any]

SUMMARY = "summary"
MOST_LISTED = 8

_MOST_CHOICES = 2 * MOST_BUTTONS
_TITLE_WIDTH = 120
_LABEL_WIDTH = 24
_LINE_WIDTH = 160
_HIGH_PRIORITY = 4


class _Button(NamedTuple):
    label: str
    answer: Answer


def sequence_ids(key: str, parts: int) -> list[str]:
    """A later message with the same id replaces the notification, or clears it."""
    return [key, *(f"{key}-{part}" for part in range(2, parts + 1))]


def _message(phone: Phone, console: str | None, title: str, body: str) -> Message:
    # ntfy shows the word "triggered" for a message that is empty.
    message = {"topic": phone.topic, "title": one_line(title, _TITLE_WIDTH), "message": body or "…"}
    return message | ({"click": console} if console else {})


def test(phone: Phone) -> Message:
    return _message(phone, None, "intentd is connected", f"Decisions for {phone.person} come here.")


def card(
    state: StoredState, phone: Phone, console: str | None, key: str, event_id: int, now: datetime
) -> tuple[Card, list[Message]]:
    entry = _entry(state, event_id)
    notice, digest = news.what_is_asked(state, entry), None
    assert notice
    buttons: list[_Button] = []
    why_not = "Answer it at your computer."
    if entry.facts.opens:
        approval = approvals.present(state, state.require(Approval, entry.approval_id))
        digest, (buttons, why_not) = approval.digest, _buttons(phone, approval)
    codes = [tokens.mint() for _ in buttons]
    actions = [_action(phone, each.label, code) for each, code in zip(buttons, codes, strict=True)]
    if why_not and console:
        actions.append({"action": "view", "label": "Open the console", "url": console})
    rows = [actions[at : at + MOST_BUTTONS] for at in range(0, len(actions) or 1, MOST_BUTTONS)]
    body = f"{notice.body}\n\n{why_not}".strip()
    messages = [
        _message(phone, console, "More choices: " * (name != key) + notice.title, body)
        | {"sequence_id": name, "actions": row, "priority": _HIGH_PRIORITY}
        for name, row in zip(sequence_ids(key, len(rows)), rows, strict=True)
    ]
    answers = {tokens.hash_of(code): each.answer for each, code in zip(buttons, codes, strict=True)}
    # The last to arrive is shown on top.
    return Card(sent_at=now, digest=digest, answers=answers, parts=len(rows)), messages[::-1]


def _buttons(phone: Phone, approval: views.Approval) -> tuple[list[_Button], str]:
    """With a sentence that says what to do, if no button approves."""
    if approval.subject == "sign_in":
        return [], "Sign in at your computer."
    is_question = approval.subject == "question"
    reject = _Button("Decline" if is_question else "Reject", Answer("rejected"))
    elsewhere = f"{'Answer' if is_question else 'Approve'} it at your computer."
    if not notices.gist(approval).is_whole:
        return [reject], f"It cannot be shown whole here. {elsewhere}"
    if not phone.may_approve:
        return [reject], elsewhere
    if not is_question:
        return [_Button("Approve", Answer("approved")), reject], ""
    question, *others = approval.questions
    if others or question.multiple or not 0 < len(question.choices) <= _MOST_CHOICES:
        return [reject], elsewhere
    choices = [
        _Button(one_line(f"{number}. {choice}", _LABEL_WIDTH), Answer("approved", choice))
        for number, choice in enumerate(question.choices, 1)
    ]
    return choices + [reject] * bool(len(choices) % MOST_BUTTONS), ""


def _action(phone: Phone, label: str, code: str) -> Message:
    url = f"{phone.server}/{phone.answer_topic}"
    action = {"action": "http", "label": label, "url": url, "body": code, "clear": True}
    return action | ({"headers": bearer(phone.token)} if phone.buttons_carry_token else {})


def summary(
    state: StoredState, phone: Phone, console: str | None, event_ids: Sequence[int]
) -> Message:
    listed = (news.what_is_asked(state, _entry(state, each)) for each in event_ids[:MOST_LISTED])
    count = len(event_ids)
    title = "1 more decision waits" if count == 1 else f"{count} more decisions wait"
    body = _list([each for each in listed if each], count)
    body += "\n\nEach time that you decide one here, the next arrives."
    return _message(phone, console, title, body) | {"sequence_id": SUMMARY}


def alerts(phone: Phone, console: str | None, found: Sequence[news.Notice]) -> Message:
    if len(found) == 1:
        return _message(phone, console, found[0].title, notices.fitted(found[0].body).text)
    return _message(phone, console, f"{len(found)} notices", _list(found, len(found)))


def _list(found: Sequence[news.Notice], count: int) -> str:
    lines = [
        "• " + one_line(": ".join(filter(None, (each.title, each.body))), _LINE_WIDTH)
        for each in found[:MOST_LISTED]
    ]
    # ntfy takes 4,096 bytes, and a character that has no width may take four.
    text = "\n".join(lines).encode()[:3500].decode(errors="ignore")
    return text + f"\nand {count - len(lines)} more" * (count > len(lines))


def _entry(state: StoredState, event_id: int) -> Entry:
    return log.to_entry(log.require(state.db, event_id))
