"""The forms that make and end standing rules."""

from collections.abc import Iterable
from typing import Any

import msgspec

from intentd.console.forms.sending import required
from intentd.console.visit import Done, Visit
from intentd.protocol.decoding import validate
from intentd.protocol.problems import invalid
from intentd.protocol.rules import NewRule, Rule, RulesMade
from intentd.subjects.standing_rules import routes
from intentd.text.phrases import names

# No project has this name.
EVERYWHERE = "*"

_TARGETS = {"command": "The command", "edit": "The glob", "tool": "The tool's name"}


def reach(visit: Visit) -> dict[str, Any]:
    return visit.given("seconds") | {"everywhere": visit.fields.get("where") == EVERYWHERE}


def made_words(made: Iterable[RulesMade], *, but: Iterable[str] = ()) -> str:
    made, told = list(made), set(but)
    rule_ids = [rule.rule_id for each in made for rule in each.rules]
    settled = [one for each in made for one in each.settled if one not in told]
    holds = f"The rules {names(rule_ids)} hold" if rule_ids[1:] else f"The rule {rule_ids[0]} holds"
    return f"{holds} from now on." + f" That settles {names(settled)}." * bool(settled)


async def add(visit: Visit) -> Done:
    """The form has fields for every kind of rule, and only those of the chosen `kind` count."""
    kind, effect = required(visit, "kind", "The kind of rule"), visit.fields.get("effect")
    allows = effect == "allow"
    rule: dict[str, Any] = {"effect": effect}
    rule[kind] = required(visit, kind, _TARGETS[kind]) if kind in _TARGETS else True
    if kind == "command":
        rule |= visit.given("exact", *["outside_sandbox"] * allows)
    if kind == "tool" and allows:
        rule["within"] = visit.fields.get("within", "").replace(",", " ").split()
    if kind in ("edit", "tool") and allows:
        rule |= visit.given("even_if_tainted")
    text = None if allows else visit.fields.get("text")
    return await _add(visit, [validate(rule, Rule, from_text=True)], text)


async def add_proposed(visit: Visit) -> Done:
    """`rules` has, as JSON, those that the page showed."""
    try:
        wanted = msgspec.json.decode(required(visit, "rules", "The rule"), type=list[Rule])
    except msgspec.DecodeError as error:
        raise invalid(f"`rules` is not a list of rules: {error}.") from None
    if not wanted:
        raise invalid("`rules` is empty.")
    return await _add(visit, wanted, None)


async def _add(visit: Visit, wanted: list[Rule], text: str | None) -> Done:
    where = required(visit, "where", "The project")
    terms = reach(visit) | {"project": None if where == EVERYWHERE else where, "text": text}
    bodies = [visit.query(NewRule, rule=msgspec.to_builtins(each), **terms) for each in wanted]
    return Done(made_words([await routes.add_rule(visit.broker, visit.reader, x) for x in bodies]))


async def remove(visit: Visit) -> Done:
    ended = await routes.remove_rule(visit.broker, visit.reader, visit.fields["rule_id"])
    return Done(f"{ended.rule_id} has ended.")
