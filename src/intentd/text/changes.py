"""Changes and projects' settings in words."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from intentd.protocol import views
from intentd.protocol.changes import FLAG_WORDS, ProjectSettings
from intentd.text.phrases import Body, cost, span, with_text
from intentd.text.quoting import one_line, quoted

NOT_CHECKED = (
    "Not checked: the project has no check. `intentd project set --check COMMAND` adds one."
)
CHECKS_ERASED = "Its checks passed. Their output has been erased."
PLAIN_RESULT = "Nothing was checked, since this result carries no change."

_MOST_FILES_SHOWN = 30


def place_of(change: views.Change) -> str:
    commit = (change.landed or "")[:10]
    if change.branch:
        return f"is on the branch {one_line(change.branch)}, as {commit}"
    return f"has landed on {one_line(change.target or 'the target')}, as {commit}"


def change_state(change: views.Change) -> str | None:
    """To follow the task's id, while the change is what the task waits for."""
    if change.waits_for:
        return f"is held: {one_line(change.waits_for, 400).removesuffix('.')}"
    if change.approval_id and change.stage != "deciding":
        return f"waits for a decision on {change.approval_id}"
    if change.stage == "reviewing" and change.review_task:
        return f"is being reviewed in {change.review_task}"
    return {"checking": "is being checked", "landing": "is landing"}.get(change.stage)


def check_outcome(check: views.Check) -> str:
    if check.passed:
        return f"passed in {span(check.seconds)}"
    return "ran out of time" if check.timed_out else f"failed with the code {check.exit_code}"


def _check_lines(checks: Iterable[views.Check]) -> list[str]:
    return [f"Check {quoted(each.command, 200)} {check_outcome(each)}." for each in checks]


def review_heading(review: views.Review) -> str:
    if review.verdict is None:
        return "No review"
    verb = "approves" if review.verdict == "approve" else "asked for changes"
    return f"{review.reviewer} ({review.client}) {verb}"


def _review_lines(reviews: Iterable[views.Review]) -> list[str]:
    return [
        with_text(review_heading(each) + (":" if each.text else "."), each.text) for each in reviews
    ]


def _flag_lines(flags: Iterable[str], files: Sequence[Body] = ()) -> list[str]:
    lines = []
    for flag in flags:
        paths = [each["path"] for each in files if flag in each.get("flags", ())]
        named = f": {one_line(', '.join(paths), 300)}" if paths else ""
        lines.append(f"! {FLAG_WORDS.get(flag, one_line(flag))}{named}.")
    return lines


def _size(changed_files: int, added: int, removed: int) -> str:
    return f"{changed_files} file{'s' * (changed_files != 1)}, +{added} -{removed}"


def change_lines(change: views.Change) -> list[str]:
    """For a task's card. Its thread has the checks' output and the reviews."""
    size = _size(change.changed_files, change.added, change.removed)
    state = place_of(change) if change.landed else f"is at the stage `{change.stage}`"
    about = f"round {change.round}" + f", {size}" * bool(change.changed_files)
    lines = [f"Its change ({about}) {state}.", *_check_lines(change.checks)]
    if not change.checks and change.stage in ("reviewing", "deciding", "landing", "landed"):
        lines.append(CHECKS_ERASED if change.is_checked else NOT_CHECKED)
    return lines + _flag_lines(change.flags)


def file_line(each: Body) -> str:
    name = f"{each['was']} -> {each['path']}" if each.get("was") else each["path"]
    size = each.get("note") or f"+{each.get('added', 0)} -{each.get('removed', 0)}"
    return one_line(f"{name} ({each['status']}, {size})")


def fate(shown: Body) -> str:
    if not shown["is_final"]:
        return "Approving passes it on."
    if shown["lands_on"] is None:
        return "The target has it already, so there is nothing to land."
    return f"Approving puts it on {one_line(shown['lands_on'])}, as one commit."


def card_lines(task_id: str | None, shown: Body) -> list[str]:
    """For the approval of a change."""
    size = _size(shown["changed_files"], shown["added"], shown["removed"])
    files = [file_line(each) for each in shown["files"][:_MOST_FILES_SHOWN]]
    if more := shown["changed_files"] - len(files):
        files.append(f"and {more} more")
    spent = f", {cost(shown['tokens'], shown['cost_usd'])}" if shown["tokens"] else ""
    checks = _check_lines(msgspec.convert(shown["checks"], list[views.Check]))
    lines = [
        with_text(
            f"Change {shown['commit'][:10]}, round {shown['round']}: {size}{spent}.",
            "\n".join(files),
        ),
        *(checks or [CHECKS_ERASED] if shown["is_checked"] else [NOT_CHECKED]),
        *_review_lines(msgspec.convert(shown["reviews"], list[views.Review])),
        *_flag_lines(shown["flags"], shown["files"]),
        *[with_text("It lacks:", shown["unsaved"])] * bool(shown["unsaved"]),
    ]
    since = f", and with --since what is new in round {shown['round']}" if shown["since"] else ""
    return [*lines, f"`intentd diff {task_id}` prints the diff{since}. {fate(shown)}"]


def settings_rows(settings: ProjectSettings) -> list[tuple[str, str]]:
    rows: list[tuple[str, Any]] = [
        ("target", settings.target or "(the branch on which a task is requested)"),
        ("setup", settings.setup or "(none)"),
        *(("check", each) for each in settings.checks or ['(none, so cards say "not checked")']),
        ("check-timeout", span(settings.check_seconds)),
        ("review", settings.review),
        ("land", settings.land),
        ("auto", "on" if settings.auto else "off"),
        ("protect", ", ".join(["(the usual paths)", *settings.protect])),
        ("sandbox", "on" if settings.sandbox else "OFF: checks run with all your rights"),
    ]
    return [(name, one_line(value)) for name, value in rows]
