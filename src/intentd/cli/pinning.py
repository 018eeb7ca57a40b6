"""Choosing what a provider may do: from `--tool`, or tool by tool on a terminal."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, get_args

import click

from intentd.cli import parameters as p
from intentd.cli.context import on_terminal
from intentd.client import Client
from intentd.protocol.gateway import Effect, Feature, PrivateClass, ToolLabel
from intentd.protocol.gateway_views import Provider, Tool
from intentd.protocol.names import nearest
from intentd.text import gateway
from intentd.text.quoting import one_line

Pin = dict[str, Any]

_EFFECTS, _CLASSES, _LABELS = get_args(Effect), get_args(PrivateClass), get_args(ToolLabel)
_WORDS = {p.spelling(word): word for word in (*_EFFECTS, *_CLASSES, *_LABELS)} | {
    effect.partition("_")[0].lower(): effect for effect in _EFFECTS
}
_HOW = (
    f"Effects: {', '.join(_EFFECTS)} (or read, local, external).\n"
    f"After a comma, any of: {', '.join((*_LABELS, *_CLASSES))}."
)


def parse_pin(typed: str) -> Pin:
    """`READ_ONLY,untrusted,USER_PRIVATE`, in any order and case."""
    found = []
    for word in filter(str.strip, re.split("[,\uff0c]", typed)):
        if (known := _WORDS.get(p.spelling(word))) is None:
            near = nearest(p.spelling(word), _WORDS)
            advice = f"Did you mean {_WORDS[near]}?" if near else _HOW
            raise ValueError(f"{word.strip()!r} is no effect, label or class. {advice}")
        found.append(known)
    effects, classes, labels = (
        [word for word in kind if word in found] for kind in (_EFFECTS, _CLASSES, _LABELS)
    )
    if len(effects) != 1 or len(classes) > 1:
        raise ValueError(f"{typed.strip()!r} needs one effect, and at most one class. {_HOW}")
    return {"effect": effects[0], "sensitivity": next(iter(classes), None), "labels": labels}


def _named_pin(typed: str) -> tuple[str, Pin]:
    name, _, pin = typed.rpartition("=")
    if not name.strip():
        raise ValueError(f"{typed!r} is not NAME=EFFECT, such as git_log=READ_ONLY.")
    return name.strip(), parse_pin(pin)


def parse_feature_pin(typed: str) -> Pin:
    """`untrusted,USER_PRIVATE`, or `allow` for neither. A feature has no effect to choose."""
    words = [word for word in re.split("[,\uff0c]", typed) if p.spelling(word) != "allow"]
    if any(_WORDS.get(p.spelling(word)) in _EFFECTS[1:] for word in words):
        raise ValueError("A feature takes labels and a class, and no effect.")
    pin = parse_pin(",".join(["READ_ONLY", *words]))
    return {"sensitivity": pin["sensitivity"], "labels": pin["labels"]}


def _named_feature(typed: str) -> tuple[str, Pin]:
    name, *rest = re.split("[=,\uff0c]", typed, maxsplit=1)
    if (feature := p.spelling(name)) not in get_args(Feature):
        raise ValueError(f"{name.strip()!r} is none of {', '.join(get_args(Feature))}.")
    return feature, parse_feature_pin("".join(rest))


TOOL_PIN = p.Typed("NAME=EFFECT", _named_pin)
FEATURE_PIN = p.Typed("NAME[=LABELS]", _named_feature)


def tool_named(provider: Provider, typed: str) -> str:
    """The provider's own spelling, if only one tool can be meant."""
    alike = [each.name for each in provider.tools if p.spelling(each.name) == p.spelling(typed)]
    return alike[0] if len(alike) == 1 else typed


def allowlist(provider: Provider, typed: Sequence[tuple[str, Pin]]) -> dict[str, Pin]:
    pins: dict[str, Pin] = {}
    for name, pin in typed:
        if pins.setdefault(tool_named(provider, name), pin) != pin:
            raise click.UsageError(f"--tool gives {name!r} two different pins.")
    return pins


def walk_through(client: Client, provider: Provider) -> Provider:
    """Ask about each tool, and pin what was chosen. It is unchanged if nothing was.

    Questions go to standard error, which leaves standard output to the command.
    """
    if not on_terminal():
        example = one_line(provider.tools[0].name) if provider.tools else "NAME"
        raise click.UsageError(
            "Without a terminal, name each tool to allow with --tool, as in `intentd provider pin "
            f"{provider.provider_id} --tool {example}=EFFECT`.\n{_HOW}"
        )
    _say(gateway.provider_heading(provider))
    features: dict[str, Pin] = {}
    if provider.kind == "host":
        _say("\n".join(map(gateway.tool_card, provider.tools)))
        pins = None
        if not click.confirm("Let it send these kinds of request?", err=True):
            return provider
    else:
        pins, features = _choose(provider)
        if not (pins or features.keys() & {"resources", "prompts"}):
            return provider
    chosen = [each for each in provider.tools if pins is None or each.name in pins]
    chosen += [each for each in provider.features if each.name in features]
    suspect = bool(provider.warnings) or any(each.warnings for each in chosen)
    if suspect and not click.confirm("That has warnings. Pin it all the same?", err=True):
        return provider
    return client.pin_provider(
        provider.provider_id,
        pins,
        features=features,
        found_hash=provider.found_hash,
        accept_warnings=suspect,
    )


def _say(text: str) -> None:
    click.echo(text, err=True)


def _choose(provider: Provider) -> tuple[dict[str, Pin], dict[str, Pin]]:
    _say(
        f"\nThe proposals are the provider's own claims.\n{_HOW}\n"
        "Enter takes the proposal, `skip` hides the tool, and `all` takes every proposal from here."
    )
    takes_all = False

    def chosen(card: str, proposal: str, parse: Callable[[str], Pin]) -> Pin | None:
        nonlocal takes_all
        if not takes_all:
            _say(f"\n{card}")
            check = partial(_answer, parse)
            typed = click.prompt("Pin as", default=proposal, value_proc=check, err=True)
            takes_all = typed == "all"
            proposal = proposal if takes_all else typed
        return None if proposal == "skip" else parse(proposal)

    tools, features = {}, {}
    for number, tool in enumerate(provider.tools, 1):
        proposal = gateway.pin_of(tool) or ("skip" if tool.warnings else gateway.proposal_for(tool))
        card = f"{number}/{len(provider.tools)} {gateway.tool_card(tool)}"
        if pin := chosen(card, proposal, parse_pin):
            tools[tool.name] = pin
    served = any(each.name in ("resources", "prompts") for each in provider.features)
    for feature in provider.features if tools or served else ():
        proposal = _proposal(provider, feature)
        if _needs_a_look(provider, feature):
            pin = chosen(gateway.feature_card(feature), proposal, parse_feature_pin)
        elif feature.pinned or feature.name in ("logging", "elicitation"):
            pin = parse_feature_pin(proposal)
        else:
            pin = None
        if pin:
            features[feature.name] = pin
    return tools, features


def _needs_a_look(provider: Provider, feature: Tool) -> bool:
    """Logs and questions are judged and reach nothing. Most servers use none of the others."""
    if feature.name in ("logging", "elicitation"):
        return False
    said = [provider.reason or "", *(tool.name for tool in provider.tools)]
    return bool(feature.descriptor) or any(feature.name in each.lower() for each in said)


def _proposal(provider: Provider, feature: Tool) -> str:
    """A new pin keeps what the last one had. Roots can widen a server's reach, so it adds none."""
    if feature.pinned:
        return gateway.feature_pin_of(feature)
    is_withheld = feature.name == "sampling" or (
        feature.name == "roots" and provider.descriptor_hash
    )
    return (
        "skip" if is_withheld or feature.warnings else ",".join(("allow", *feature.proposed_labels))
    )


def _answer(parse: Callable[[str], Pin], typed: str) -> str:
    if (word := p.spelling(typed)) in ("skip", "all"):
        return word
    try:
        parse(typed)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return typed
