"""Reading a change for those who decide on it: its files, its diff, and what needs a person."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import Any

from intentd.protocol.changes import MOST_DIFF_BYTES, MOST_FILES, ChangedFile, Inspection, Step
from intentd.repositories.diffs import Difference, differences
from intentd.repositories.git import Repository
from intentd.runner import protected
from intentd.runner.activity import fit_to_store
from intentd.scanning.scan import mask_credentials
from intentd.text.diffs import hunk_lines

_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_MOST_SINCE_BYTES = 200_000


def inspect(
    repository: Repository, step: Step, changed: Sequence[Difference], **about: Any
) -> Inspection:
    """`about` has the fields that say which commits it lies between."""
    settings = step.settings
    filters = repository.text("config", "--get-regexp", r"^filter\.", allowed=(0, 1))
    commands = (*settings.checks, settings.setup or "", filters)
    is_protected = protected.protection(settings.protect, commands)
    files: list[ChangedFile] = []
    patches, room = [], MOST_DIFF_BYTES
    for each in changed:
        size = len((each.patch or "").encode())
        is_shown = each.patch is not None and size <= room and len(files) < MOST_FILES
        patch, adds_credential = _masked(each.patch or "") if is_shown else ("", False)
        room -= size * is_shown
        files.append(_described(each, is_protected, is_shown, adds_credential))
        patches.append(patch)
    flags = [flag for each in files for flag in each.flags]
    return Inspection(
        changed_files=len(files),
        added=sum(each.added for each in files),
        removed=sum(each.removed for each in files),
        flags=(*sorted(set(flags)), *["unread"] * any(f.note == "too large" for f in files)),  # type: ignore[arg-type]
        files=tuple(files[:MOST_FILES]),
        diff="".join(patches),
        since=_since(repository, step, changed, about["tree"]),
        **about,
    )


def _described(
    each: Difference, is_protected: Callable[[str], bool], is_shown: bool, adds_credential: bool
) -> ChangedFile:
    lines = hunk_lines(each.patch or "")
    added, removed = ([line[1:] for line in lines if line[:1] == sign] for sign in "+-")
    is_gone = each.status == "D" or not protected.is_test_file(each.path)
    loses_cases = protected.test_cases_in(removed) > protected.test_cases_in(added)
    flags: dict[Any, bool] = {
        "protected": each.is_submodule or is_protected(each.path) or is_protected(each.was),
        "deleted_tests": loses_cases or (is_gone and protected.is_test_file(each.was)),
        "credential": adds_credential,
    }
    notes: dict[Any, bool] = {
        "too large": not is_shown,
        "submodule": each.is_submodule,
        "binary": not lines and "\nBinary files " in (each.patch or ""),
    }
    return ChangedFile(
        path=fit_to_store(each.path)[:4096],
        status=_STATUSES.get(each.status, "changed"),  # type: ignore[arg-type]
        added=len(added),
        removed=len(removed),
        was=fit_to_store(each.was)[:4096] if each.was != each.path else None,
        note=next((note for note, holds in notes.items() if holds), None),
        flags=tuple(flag for flag, holds in flags.items() if holds),
    )


def _masked(patch: str) -> tuple[str, bool]:
    """And whether it adds a credential. The signs come off first, since a key spans lines."""
    lines = patch.replace("\0", "\N{SYMBOL FOR NULL}").split("\n")
    first = len(lines) - len(hunk_lines(patch)) - 1
    heading, signs = lines[:first], [line[:1] for line in lines[first:]]
    bare = [line[1:] for line in lines[first:]]
    masked, found = mask_credentials("\n".join(bare))
    if not found:
        return "\n".join(lines), False
    kept, result, is_added = masked.split("\n"), heading, False
    for kind, start, end, new_start, new_end in SequenceMatcher(None, bare, kept).get_opcodes():
        own = signs[start:end] or [" "]
        is_added |= kind != "equal" and "+" in own
        own += own[-1:] * (new_end - new_start)
        result += (sign + line for sign, line in zip(own, kept[new_start:new_end], strict=False))
    return "\n".join(result), is_added


def _since(
    repository: Repository, step: Step, changed: Sequence[Difference], tree: str
) -> str | None:
    """What the target has gained meanwhile is left out, by the files that neither round touched."""
    earlier = step.earlier_candidate
    if not (earlier and repository.commit_of(f"{earlier}^")):
        return None
    paths = {each.path for each in changed} | set(repository.changed_files(f"{earlier}^", earlier))
    found, room = [], _MOST_SINCE_BYTES
    for each in differences(repository, earlier, tree):
        if each.path in paths and each.patch and len(each.patch.encode()) <= room:
            found.append(_masked(each.patch)[0])
            room -= len(each.patch.encode())
    return "".join(found)
