"""Reading the hooks out of an answer in APML. Anything unexpected refuses the whole answer."""

import re
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from intentd.protocol.hooks import HOOK_KINDS
from intentd.protocol.names import OWNER
from intentd.protocol.problems import invalid

MAX_HOOKS = 20

_MAX_DEPTH = 32
_MAX_ELEMENTS = 2000
_ROOT = "answer"
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_EFFECTS = {
    shape.APML[0]: (kind, shape.APML[1]) for kind, shape in HOOK_KINDS.items() if shape.APML
}
_TRIGGERS = {"time-hook": ("delay-ms",), "event-hook": ("event-user-idle", "event-chat-ended")}


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["_Element"] = field(default_factory=list)
    text: list[str] = field(default_factory=list)


def _refuse(line: int, cause: str) -> NoReturn:
    raise invalid(
        f"`apml`, line {line}: {cause[:200]}.", "Nothing was scheduled. Send the answer corrected."
    )


def hooks_in(apml: str, thread_id: str | None) -> list[dict[str, Any]]:
    """The body of a `schedule_hook` for each hook. The caller adds the end of a condition."""
    answer = _parse(apml.removeprefix("\ufeff"))
    _expect(answer, children=("message", "action", *_TRIGGERS))
    hooks = []
    for element in answer.children:
        if element.tag == "message":
            _text(element, attributes=("id",))
        elif element.tag in _TRIGGERS:
            hooks.append(_hook(element, thread_id))
            if len(hooks) > MAX_HOOKS:
                _refuse(element.line, f"an answer may hold at most {MAX_HOOKS} hooks")
    return hooks


def _parse(apml: str) -> _Element:
    parser = expat.ParserCreate()
    document = _Element("", {}, 0)
    open_elements, count = [document], 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        count += 1
        if len(open_elements) > _MAX_DEPTH or count > _MAX_ELEMENTS:
            _refuse(parser.CurrentLineNumber, f"over {_MAX_DEPTH} deep or {_MAX_ELEMENTS} elements")
        element = _Element(tag, attributes, parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].text.append(text)
    parser.CommentHandler = lambda _: _refuse(parser.CurrentLineNumber, "comments are not allowed")
    parser.ProcessingInstructionHandler = lambda *_: _refuse(
        parser.CurrentLineNumber, "processing instructions are not allowed"
    )
    try:
        # Inside an element a DTD is not well-formed, so no entity can ever be declared.
        parser.Parse(f"<{_ROOT}>{apml}</{_ROOT}>", True)
    except expat.ExpatError as error:
        has_dtd = "<!doctype" in apml.lower() or "<!entity" in apml.lower()
        _refuse(error.lineno, "DTDs are not allowed" if has_dtd else expat.ErrorString(error.code))
    return document.children[0]


def _expect(
    element: _Element,
    *,
    attributes: tuple[str, ...] = (),
    children: tuple[str, ...] = (),
    text: bool = False,
) -> None:
    inside = "around the markup" if element.tag == _ROOT else f"in <{element.tag}>"
    for name in element.attributes:
        if name not in attributes:
            _refuse(element.line, f"<{element.tag}> has the unknown attribute `{name}`")
    for child in element.children:
        if child.tag not in children:
            _refuse(child.line, f"the tag <{child.tag}> is unknown {inside}")
    if not text and "".join(element.text).strip():
        _refuse(element.line, f"there is prose {inside}")


def _text(element: _Element, attributes: tuple[str, ...] = ()) -> str:
    _expect(element, attributes=attributes, text=True)
    return "".join(element.text).strip()


def _only(parent: _Element, tags: tuple[str, ...], what: str) -> _Element:
    found = [child for child in parent.children if child.tag in tags]
    if len(found) != 1:
        _refuse(parent.line, f"<{parent.tag}> needs exactly one {what}, and has {len(found)}")
    return found[0]


def _hook(element: _Element, thread_id: str | None) -> dict[str, Any]:
    every_trigger = tuple(tag for tags in _TRIGGERS.values() for tag in tags)
    _expect(element, attributes=("id",), children=("effect", *every_trigger))
    trigger = _only(element, every_trigger, "trigger")
    if trigger.tag not in _TRIGGERS[element.tag]:
        _refuse(trigger.line, f"<{trigger.tag}> does not belong in <{element.tag}>")
    kind, params = _effect(_only(element, ("effect",), "<effect>"))
    return {"kind": kind, "params": params, "schedule": _schedule(trigger, thread_id)}


def _effect(effect: _Element) -> tuple[str, dict[str, str]]:
    named = effect.attributes.get("kind")
    if named not in _EFFECTS:
        _refuse(effect.line, f"the `kind` of <effect> must be {' or '.join(sorted(_EFFECTS))}")
    kind, param_of = _EFFECTS[named]
    _expect(effect, attributes=("kind",), children=tuple(param_of))
    given = {child.tag for child in effect.children}
    return kind, {param_of[tag]: _text(_only(effect, (tag,), f"<{tag}>")) for tag in given}


def _schedule(trigger: _Element, thread_id: str | None) -> dict[str, Any]:
    if trigger.tag == "delay-ms":
        return {"after_seconds": _seconds(trigger, _text(trigger) + "ms")}
    if trigger.tag == "event-chat-ended":
        _expect(trigger)
        if thread_id is None:
            _refuse(trigger.line, "<event-chat-ended> needs the request's `thread_id` or `task_id`")
        return {"when": {"thread_ended": thread_id}}
    _expect(trigger, attributes=("idle-for", "idle-for-ms"))
    if len(trigger.attributes) != 1:
        _refuse(trigger.line, "<event-user-idle> needs exactly one of `idle-for` and `idle-for-ms`")
    [(name, value)] = trigger.attributes.items()
    seconds = _seconds(trigger, value.strip() + ("ms" if name == "idle-for-ms" else ""))
    return {"when": {"idle": OWNER, "seconds": seconds}}


def _seconds(element: _Element, text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,30}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d)", text)
    if found is None:
        _refuse(element.line, f"<{element.tag}> has {text[:40]!r}, which is not a duration")
    return float(found[1]) * _UNIT_SECONDS[found[2]]
