"""A decision in the few lines that a notification has room for."""

from typing import NamedTuple

from intentd.protocol import views
from intentd.protocol.masks import REDACTED, mask_in
from intentd.protocol.prompts import TITLE_WIDTH, whole_title
from intentd.text import hooks
from intentd.text.outside import exact, source_of
from intentd.text.phrases import Body, written
from intentd.text.quoting import framed, one_line, visible

# A phone cuts a notification off without a sign, so these stay well under what one shows.
MOST_CHARACTERS = 500
MOST_LINES = 10

# What these ask about is more than their text: a diff, a held result or a changed descriptor.
_NEVER_WHOLE = ("change", "evidence", "provider", "sign_in")
_KEPT_ELSEWHERE = ("commit", "diff", "evidence_id")
_FOR_OTHER_FACES = ("taint", "grantable")
_OF_A_CALL = ("folder", "checkout", "roots", "meta", "effect", "sensitivity", "hook_id")


class Gist(NamedTuple):
    text: str
    # Whether `text` has all that is being decided, with nothing cut off or masked.
    is_whole: bool


def gist(approval: views.Approval) -> Gist:
    shown = {name: each for name, each in approval.shown.items() if name not in _FOR_OTHER_FACES}
    has_more = any(shown.get(name) is not None for name in _KEPT_ELSEWHERE)
    is_partial = has_more or approval.subject in _NEVER_WHOLE
    if approval.subject == "permission":
        lines = _prompt_lines(approval.title, shown)
    elif approval.subject == "question":
        lines = _question_lines(approval)
    elif approval.subject == "tool_call":
        lines = _call_lines(approval.title, shown)
    elif is_partial:
        lines = [approval.title, shown.get("text") or ""]
    else:
        if approval.subject == "hook" and "schedule" in shown:
            shown["schedule"] = hooks.timing(shown["schedule"], shown.pop("next_run_at", None))
        terms = {"title": approval.title} | shown
        lines = [written(terms, terms)]
    if taint := approval.shown.get("taint"):
        lines.insert(0, f"Untrusted source: {one_line(source_of(taint))}.")
    found = fitted("\n".join(filter(None, lines)))
    return Gist(found.text, found.is_whole and not is_partial)


def fitted(text: str) -> Gist:
    whole = visible(text[: 2 * MOST_CHARACTERS])
    kept = "\n".join(whole[:MOST_CHARACTERS].split("\n")[:MOST_LINES])
    if kept != whole or len(text) > 2 * MOST_CHARACTERS:
        return Gist(kept.rstrip() + "…", False)
    return Gist(kept, REDACTED not in kept and not mask_in(kept))


def _prompt_lines(title: str, shown: Body) -> list[str]:
    """The input is what will run. The title is left out if it only repeats the input."""
    tool, given = shown.get("tool") or "", shown.get("input") or {}
    repeats = given and title == one_line(whole_title(tool, given), TITLE_WIDTH)
    heading = [tool] if repeats else [title, "" if title.startswith(tool) else tool]
    others = {name: each for name, each in shown.items() if name not in ("title", "tool", "input")}
    return [*heading, *_fields(given), *_fields(others)]


def _call_lines(title: str, shown: Body) -> list[str]:
    sent = shown.get("payload", shown.get("arguments")) or {}
    traits = {name: shown[name] for name in _OF_A_CALL if name in shown}
    return [
        title,
        exact(sent, compact=True) if sent else "",
        *_fields(traits),
        one_line("; ".join(shown.get("reasons", ()))),
    ]


def _question_lines(approval: views.Approval) -> list[str]:
    lines = []
    for question in approval.questions:
        lines.append(question.text)
        lines += (f"{n}. {one_line(choice)}" for n, choice in enumerate(question.choices, 1))
    return lines or [approval.title]


def _fields(values: Body) -> list[str]:
    """A value of several lines is framed, so that none of its lines can pose as another field."""
    lines = []
    for name, value in values.items():
        text = value if isinstance(value, str) else exact(value, compact=True)
        lines.append(one_line(name) + (f":\n{framed(text, '')}" if "\n" in text else f": {text}"))
    return lines
