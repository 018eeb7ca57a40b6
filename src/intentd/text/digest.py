"""The digest's lines, for the terminal and the console."""

from intentd.protocol.digest import Section, Suggestion
from intentd.text.rules import rule_words, typed_word


def counted(section: Section) -> str:
    return f"{section.count:,}" + "+" * section.or_more


def left_out(section: Section) -> str:
    if more := section.count - len(section.items):
        return f"and {more:,}{'+' * section.or_more} more"
    return "and perhaps more" * section.or_more


def commands_for(suggestion: Suggestion) -> list[str]:
    project = f" --project {typed_word(suggestion.project)}" if suggestion.project else ""
    return [f"intentd rule add {rule_words(each)}{project}" for each in suggestion.rules]
