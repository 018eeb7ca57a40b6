"""Standing rules in words."""

import shlex
from datetime import UTC, datetime

from intentd.protocol.rules import Rule, StandingRule
from intentd.text.phrases import span
from intentd.text.quoting import visible


def rule_words(rule: Rule) -> str:
    """As it is typed after `intentd rule add`."""
    words: list[str] = [rule.effect]
    for name in Rule.__struct_fields__[1:]:
        value, option = getattr(rule, name), "--" + name.replace("_", "-")
        if value is True:
            words.append(option)
        elif value:
            words += (
                f"{option} {typed_word(x)}" for x in ([value] if isinstance(value, str) else value)
            )
    return visible(" ".join(words)).replace("\n", "\\n")


def typed_word(value: str) -> str:
    is_clearer = "'" in value and set(value).isdisjoint('"$`\\!')
    return f'"{value}"' if is_clearer else shlex.quote(value)


def reach_words(made: StandingRule) -> str:
    where = f"in {made.project}" if made.project else "outside any project"
    where = "everywhere" if made.everywhere else where
    whose = f"for {made.granted_for}" if made.granted_for else f"for {made.person}'s agents {where}"
    if made.expires_at:
        whose += f", {span((made.expires_at - datetime.now(UTC)).total_seconds())} left"
    return visible(whose)


def rule_line(made: StandingRule) -> str:
    return f"{made.rule_id}: {rule_words(made.rule)} ({reach_words(made)})"
