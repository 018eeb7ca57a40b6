"""Taking a diff apart."""

import re


def sections(diff: str) -> list[str]:
    """One for each file. git writes two for a file that changes its type, under one heading."""
    found: list[str] = []
    for each in filter(None, re.split(r"(?m)^(?=diff --git )", diff)):
        if found and found[-1].partition("\n")[0] == each.partition("\n")[0]:
            found[-1] += each
        else:
            found.append(each)
    return found


def hunk_lines(section: str) -> list[str]:
    """Those after the heading. Only a line feed ends a line, as for git."""
    start = section.find("\n@@ ")
    return section[start + 1 :].removesuffix("\n").split("\n") if start >= 0 else []
