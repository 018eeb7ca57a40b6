"""What the standing rules need to know of a call, and what they say of it."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from intentd.checkout_paths import is_ordinary, names_of
from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.protocol.gateway import TOOL_CALL, folder_path
from intentd.subjects.gateway.asking import Ask, Target
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.rules import grants
from intentd.subjects.gateway.rules.firewall import Case, Ruling
from intentd.subjects.standing_rules.matching import ruling_on

_MOST_ARGUMENTS = 20
_MOST_PATHS = 200
_LONGEST_PATH = 4096
_NAMED_LIKE_A_PATH = re.compile(
    r"(path|file|filename|dir|directory|folder|source|src|destination|dest|target)s?$",
    re.IGNORECASE,
)


def path_arguments(gateway: Gateway, ask: Ask, target: Target) -> dict[str, tuple[str, ...]]:
    """The facts `paths` and `within`. A read that needs no approval does not pay for them."""
    pin, place, arguments = target.pin, target.place, ask.call.get("arguments")
    if not (pin and target.callee and isinstance(arguments, dict)) or ask.kind != TOOL_CALL:
        return {}
    if pin.effect == "READ_ONLY" and not pin.sensitivity:
        return {}
    given = {
        name: listed
        for name, value in list(arguments.items())[:_MOST_ARGUMENTS]
        if re.fullmatch(r"[\w-]{1,64}", name) and (listed := _as_paths(value))
    }
    paths = tuple(sorted(filter(_NAMED_LIKE_A_PATH.search, given)))
    # A server elsewhere, or an invited person's checkout, has files that cannot be seen from here.
    if target.caller.person or not (place.checkout and place.folder):
        return {"paths": paths}
    checkout, folder = str(folder_path(place.checkout)), folder_path(place.folder)
    base = str(folder) if _reads_paths_from(gateway, target, folder) else "/"

    def is_inside(path: str) -> bool:
        is_placed = path.startswith("/") or base != "/"
        return is_placed and all(map(is_ordinary, names_of(path, checkout, base)))

    within = (name for name, listed in given.items() if all(map(is_inside, listed)))
    return {"paths": paths, "within": tuple(sorted(within))}


def _as_paths(value: Any) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    could_be = len(listed) <= _MOST_PATHS and all(
        isinstance(each, str)
        and 0 < len(each) <= _LONGEST_PATH
        and not re.search(r"\n|://|\$", each)
        for each in listed
    )
    return listed if could_be else []


def _reads_paths_from(gateway: Gateway, target: Target, folder: Path) -> bool:
    """A server that is given another folder to serve may take a relative path from there."""
    saved = gateway.launches.find(target.callee) if target.callee else None
    command = (saved.launch.command if saved else None) or []
    named = (folder / os.path.expanduser(word.rpartition("=")[2]) for word in command[1:])  # noqa: PTH111
    return all(each.resolve() == folder.resolve() for each in filter(os.path.isdir, named))


def with_rules(state: StoredState, now: datetime, case: Case) -> Case:
    ruling = ruling_on(state, now, grants.deed_of(state, case.asked)) if case.asked.pin else None
    if ruling is None:
        return case
    [made] = ruling.rules
    if ruling.decision == "approved":
        return replace(case, allowed_by=made)
    text = presenting.content(state, made.event_id).get("text")
    reason = f"the rule {made.rule_id} of {made.made_by} denies it" + f": {text}" * bool(text)
    denial = Ruling("POLICY_BLOCKED", "denied_by_rule", (reason,), rule_id=made.rule_id)
    return replace(case, objection=case.objection or denial)
