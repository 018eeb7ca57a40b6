"""Events in words: the headline that each kind declares, and the text that comes with it."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from intentd.protocol import views
from intentd.protocol.facts import FACTS, Facts, Told
from intentd.protocol.gateway import ACTION_WORDS
from intentd.protocol.names import HOST_PREFIX
from intentd.protocol.rules import Rule
from intentd.text.outside import card_text, exact, result_text, source_of
from intentd.text.phrases import Body, globs, names, traits, with_text, written
from intentd.text.quoting import one_line
from intentd.text.rules import rule_words

_SLOT = re.compile(r"\{(\w+)(?::([^}]+))?\}")
_OPTIONAL = re.compile(r"\[([^]]*)\]")


@cache
def every_kind() -> dict[str, type[Facts]]:
    # Importing these adds their kinds to FACTS.
    from intentd.protocol import (  # noqa: F401
        change_facts,
        digest,
        gateway_facts,
        hook_facts,
        phone_facts,
        rule_facts,
        worker_facts,
    )

    return FACTS


def facts_of(event: views.Event) -> type[Facts] | None:
    """None for a kind that only a newer broker has. Most inboxes need only the first module."""
    return FACTS.get(event.kind) or every_kind().get(event.kind)


def is_bookkeeping(event: views.Event) -> bool:
    return bool((facts := facts_of(event)) and facts.IS_BOOKKEEPING)


def headline(event: views.Event) -> str:
    """What happened, in the broker's words. `protocol.facts` describes the templates."""
    where = event.task_id or event.thread_id or event.approval_id or "the log"
    try:
        line = _declared(event, where)
    except (LookupError, TypeError, ValueError):  # another release's kind, or its other fields
        line = f"{event.sender}: {event.kind} in {where}"
    if (origin := _origin(event)) and event_text(event):
        line += f" [{origin}]"
    return one_line(line) + (" [high priority]" if event.priority == "high" else "")


def _declared(event: views.Event, where: str) -> str:
    if (facts := facts_of(event)) is None:
        raise LookupError(event.kind)
    it = {name: event.body[name] for name in facts.__struct_fields__ if name in event.body}
    it |= {
        "workers": event.body["to"].get("workers", ()) if "to" in it else (),
        "who": event.sender,
        "to": event.recipients,
        "task": event.task_id,
        "thread": event.thread_id,
        "approval": event.approval_id,
        "hook": event.hook_id,
        "request": event.delegation_id,
        "project": event.project,
        "about": event.task_id or event.delegation_id,
        "where": where,
    }

    def kept(part: re.Match[str]) -> str:
        values = (it.get(name) for name, _ in _SLOT.findall(part[1]))
        return "" if any(each in (None, "", [], ()) for each in values) else part[1]

    template = _OPTIONAL.sub(kept, vars(facts).get("HEADLINE") or facts.headline(it))
    line = _SLOT.sub(lambda slot: _value(facts, it, slot[1], slot[2] or ""), template)
    if (opens := it.get("opens")) and "ruled_by" not in opens:
        line += f"; {event.approval_id} goes to {names(opens['approvers'])}"
    return line


def _value(facts: type[Facts], it: Told, name: str, style: str) -> str:
    value = it[name] if name in it else _defaults(facts)[name]
    if value is None:
        raise LookupError(name)
    if name in facts.FREE_TEXT:
        return globs([value] if isinstance(value, str) else value)
    if style in _STYLES:
        return _STYLES[style](value, it)
    if isinstance(value, list | tuple | dict):
        return names(map(str, value))
    return format(value, style)


def _defaults(facts: type[Facts]) -> Told:
    """A body leaves out the facts that have their default."""
    fields = msgspec.structs.fields(facts)
    return {each.name: each.default for each in fields if each.default is not msgspec.NODEFAULT}


def _timing(schedule: Body, it: Told) -> str:
    from intentd.text import hooks  # most inboxes hold no schedule

    return hooks.timing(schedule, it.get("next_run_at"))


def _moment(moment: str, it: Told) -> str:
    from intentd.text import hooks

    return hooks.both_ways(moment, it.get("schedule", {}).get("timezone"))


def _rule(rule: Body, _: Told) -> str:
    return rule_words(msgspec.convert(rule, Rule))


_STYLES: dict[str, Callable[[Any, Told], str]] = {
    "action": lambda action, _: ACTION_WORDS[action],
    "clauses": lambda clauses, _: "; ".join(clauses),
    "events": lambda ids, _: names(f"#{each}" for each in ids),
    "list": lambda items, _: str(list(items)),
    "moment": _moment,
    "refusal": lambda rejection, _: f"{rejection['code']}: {rejection['detail']}",
    "rule": _rule,
    "source": lambda taint, _: source_of(taint),
    "timing": _timing,
    "traits": lambda labels, _: traits(labels, ", "),
}


def event_text(event: views.Event) -> str:
    if event.redacted:
        return "[redacted]"
    kind = event.body.get("item_kind", "") if event.kind == "item_forwarded" else event.kind
    return _OUTSIDE_TEXT.get(kind, written)(event.body).strip("\n")


def event_block(event: views.Event, note: str = "") -> str:
    return with_text(f"#{event.event_id} {headline(event)}{note}", event_text(event))


def _asked(body: Body) -> str:
    sent = body.get("payload", body.get("arguments"))
    return exact(sent, compact=True) if sent else ""


def _answered(body: Body) -> str:
    return result_text(body["result"]) if "result" in body else _asked(body)


def _observed(body: Body) -> str:
    data = f"\ndata: {exact(body['data'], compact=True)}" if "data" in body else ""
    return f"{body.get('text', '')}{data}"


# The outside text of each kind that has some.
_OUTSIDE_TEXT: dict[str, Callable[[Body], str]] = {
    "provider_state_changed": lambda b: str(b.get("said") or ""),
    "provider_quarantined": lambda b: "\n".join([b.get("diff", ""), *b.get("warnings", ())]),
    "delegation_requested": _asked,
    "verdict_issued": _answered,
    "observation_added": _observed,
    "card_shown": lambda b: card_text(b.get("card", {})),
    "artifact_created": lambda b: str(b.get("name", "")),
}


def _origin(event: views.Event) -> str:
    """Where an event's text came from, if that is outside."""
    taint = event.body.get("taint")
    if "result" in event.body and event.kind == "verdict_issued":
        return f"untrusted outside data from {source_of(taint)}" if taint else "outside data"
    if event.kind in ("provider_quarantined", "provider_state_changed"):
        return f"outside data from {event.body.get('provider_id', 'a provider')}"
    if taint is None:
        return ""
    if event.sender.startswith(HOST_PREFIX):
        return f"outside data from {source_of(taint)}"
    return f"may carry untrusted output from {source_of(taint)}"
