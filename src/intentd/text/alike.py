"""Which permission prompts ask the very same thing, and so share a card."""

from collections.abc import Iterable
from typing import Any

import msgspec

from intentd.protocol.masks import mask_in
from intentd.protocol.prompts import FOLDER_KEYS, SHELL_TOOLS, TITLE_WIDTH, whole_title
from intentd.protocol.views import Approval
from intentd.text.quoting import one_line

# A tool with another name may act on a field called `description`, as when it files an issue.
_SHELLS = (*SHELL_TOOLS, "powershell", "exec_command")
_DESCRIPTIONS = ("description", "reason", "justification")
_FOLDERS = (*FOLDER_KEYS, "folder", "checkout")
# The terms in which prompts on one card may differ, besides parts of their input.
NOT_SHARED = ("title", *_FOLDERS)

_canonical = msgspec.json.Encoder(order="sorted").encode


def _of_a_shell(approval: Approval, names: tuple[str, ...]) -> dict[str, str]:
    given = approval.shown.get("input") or {}
    if str(approval.shown.get("tool")).lower() not in _SHELLS or "command" not in given:
        return {}
    return {name: given[name] for name in names if isinstance(given.get(name), str)}


def real_input(prompt: Approval) -> dict[str, Any]:
    """What would run, without where it would run or what the model says of it."""
    aside = _of_a_shell(prompt, _DESCRIPTIONS + _FOLDERS)
    return {name: it for name, it in prompt.shown["input"].items() if name not in aside}


def shared_title(prompt: Approval) -> str:
    """A prompt's own title is its sender's to choose, so a shared card takes none of them."""
    return one_line(whole_title(prompt.shown["tool"], real_input(prompt)), TITLE_WIDTH)


def descriptions_of(prompt: Approval) -> list[str]:
    return list(_of_a_shell(prompt, _DESCRIPTIONS).values())


def folders_of(prompt: Approval) -> tuple[str, ...]:
    """Its window's folder, and the one that the command names if that is another."""
    own = (prompt.shown.get(name) for name in _FOLDERS)
    return tuple(dict.fromkeys(filter(None, (*own, *_of_a_shell(prompt, _FOLDERS).values()))))


def likeness(approval: Approval) -> bytes | None:
    """Equal for prompts that one decision may cover. None for an approval that stands alone.

    A masked input stands alone, since what was taken out of it may differ.
    """
    shown = approval.shown
    if approval.subject != "permission" or not (shown.get("tool") and shown.get("input")):
        return None
    if mask_in(shown["input"]):
        return None
    terms = {name: it for name, it in shown.items() if name not in NOT_SHARED}
    return _canonical([terms | {"input": real_input(approval)}, approval.approvers])


def together(approvals: Iterable[Approval]) -> list[list[Approval]]:
    """The approvals of each card, in the order of their first. Only pending ones share a card."""
    cards: dict[bytes | str, list[Approval]] = {}
    for each in approvals:
        key = likeness(each) if each.status == "pending" else None
        cards.setdefault(key or each.approval_id, []).append(each)
    return list(cards.values())


def by_place(prompts: Iterable[Approval]) -> dict[tuple[str, tuple[str, ...]], list[Approval]]:
    """The prompts of each agent and its folders."""
    places: dict[tuple[str, tuple[str, ...]], list[Approval]] = {}
    for each in prompts:
        places.setdefault((each.requester, folders_of(each)), []).append(each)
    return places
