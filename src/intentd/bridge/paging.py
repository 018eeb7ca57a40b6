"""Keeping a tool's result within what every client passes on whole."""

from collections.abc import Iterator

from intentd.protocol.problems import invalid

PAGE_BYTES = 7500

CONTINUATION = "  ┆ "

_PIECE_CHARACTERS = 1800  # at most 4 bytes each


def _short_lines(text: str) -> Iterator[str]:
    """A line too long for a page is broken, and its pieces get a frame of their own."""
    for line in text.split("\n"):
        if len(line.encode()) < PAGE_BYTES:
            yield line
            continue
        for start in range(0, len(line), _PIECE_CHARACTERS):
            yield (CONTINUATION if start else "") + line[start : start + _PIECE_CHARACTERS]


def pages(text: str) -> list[str]:
    if len(text.encode()) <= PAGE_BYTES:
        return [text]
    found: list[list[str]] = [[]]
    size = 0
    for line in _short_lines(text):
        size += len(line.encode()) + 1
        if size > PAGE_BYTES:
            found.append([])
            size = len(line.encode()) + 1
        found[-1].append(line)
    return ["\n".join(lines) for lines in found]


def page_of(text: str, number: int, identifier: str) -> str:
    """One page, which says how to get the next."""
    found = pages(text)
    if number > len(found):
        raise invalid(f"`page` is {number}, but {identifier} has {len(found)}.")
    if len(found) == 1:
        return found[0]
    onward = f" Next: show id={identifier} page={number + 1}." if number < len(found) else ""
    if f"\n{CONTINUATION}" in f"\n{found[number - 1]}":
        onward = f" {CONTINUATION.strip()} continues the line before.{onward}"
    return f"{found[number - 1]}\n[Page {number} of {len(found)}.{onward}]"
