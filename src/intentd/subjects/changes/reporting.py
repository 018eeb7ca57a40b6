"""Recording what a runner says about a change."""

from typing import Any

import msgspec
from msgspec.structs import replace

from intentd.kernel.presenting import content
from intentd.kernel.submit import written
from intentd.kernel.transaction import Transaction
from intentd.protocol import change_facts as c
from intentd.protocol import facts as f
from intentd.protocol.changes import CheckResult, Step, StepReport
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.changes.records import Change
from intentd.subjects.changes.rules import landing, reviewing, road
from intentd.subjects.changes.steps import step_for


def record(transaction: Transaction, runner_id: str, change: Change, report: StepReport) -> None:
    """A report on a step that is no longer wanted is dropped, unless it says where a branch is."""
    state, step = transaction.state, step_for(transaction.state, change)
    if report.kind == "landed" and change.attempt and change.attempt.commit == report.commit:
        transaction.append([landing.landed(state, change, report.commit, report.branch)])
    elif report.kind == "not_landed" and change.attempt and change.attempt.commit == report.commit:
        transaction.append([road.about(state, change, c.LandingDropped())])
    elif step and step.ticket == report.ticket and step.action != "settle":
        _follow(transaction, runner_id, change, step, report)


def _follow(
    transaction: Transaction, runner_id: str, change: Change, step: Step, report: StepReport
) -> None:
    state, text = transaction.state, {"text": report.text}
    if report.kind == "inspected" and step.action == "check":
        _inspected(transaction, runner_id, change, report)
    elif report.kind == "checked":
        _checked(transaction, change, step, report)
    elif report.kind == "faulted" and report.fault:
        _append(transaction, change, road.send_back(state, change, report.fault), text)
    elif report.kind == "needs_network" and report.digest:
        asked = road.ask(state, change, question="network", digest=report.digest)
        _append(transaction, change, [asked], text)
    elif report.kind == "held" and not (change.held and content(state, change.held) == text):
        held = c.ChangeHeld(runner_id=runner_id)
        _append(
            transaction,
            change,
            [road.about(state, change, held, recipients=(change.person,))],
            text,
        )
    elif report.kind == "landing" and step.action == "land" and report.commit:
        if report.tree is None or report.tree != step.passed_tree:
            raise Refusal("wrong_state", "That tree has not passed the checks.", "Check it first.")
        if step.attempt != report.commit:
            transaction.append([road.about(state, change, c.LandingBegan(commit=report.commit))])
    elif report.kind == "landed" and step.action == "land" and report.commit:
        # The target has it already, so no branch was moved.
        transaction.append([landing.landed(state, change, report.commit, None)])


def _append(
    transaction: Transaction, change: Change, entries: list[Entry], body: dict[str, Any]
) -> None:
    if taint := road.taint_of(transaction.state, change):
        entries[0].facts = replace(entries[0].facts, taint=taint)
    body = {name: value for name, value in msgspec.to_builtins(body).items() if value}
    transaction.append(entries, written(body))


def _inspected(
    transaction: Transaction, runner_id: str, change: Change, report: StepReport
) -> None:
    if report.inspection is None:
        raise invalid("`inspected` needs `inspection`.")
    seen = msgspec.structs.asdict(report.inspection)
    body = {name: seen.pop(name) for name in ("files", "diff", "since")}
    is_outdated = (change.inspection or 0) < road.setup_for(
        transaction.state, change
    ).rules_event_id
    if is_outdated or (change.tree, change.is_on_target) != (seen["tree"], seen["is_on_target"]):
        facts = c.ChangeInspected(runner_id=runner_id, **seen)
        _append(transaction, change, [road.about(transaction.state, change, facts)], body)


def _checked(transaction: Transaction, change: Change, step: Step, report: StepReport) -> None:
    state, failed = transaction.state, [each for each in report.checks if not each.passed]
    if report.tree is None or (step.action == "check" and report.tree != change.tree):
        raise invalid("`checked` needs the `tree` that was inspected.")
    if not failed and tuple(each.command for each in report.checks) != step.settings.checks:
        raise invalid("`checks` are not those of the project.")
    facts = c.ChangeChecked(
        tree=report.tree,
        count=len(report.checks),
        passed=not failed,
        checked_with=road.setup_for(state, change).checks_event_id,
    )
    _append(transaction, change, [road.about(state, change, facts)], {"checks": report.checks})
    change = state.require(Change, change.task_id)
    if failed:
        text = _failure(failed[0], has_moved=step.action == "land")
        _append(transaction, change, road.send_back(state, change, "check"), {"text": text})
    elif step.action == "check":
        entries, task_id = (
            reviewing.begin(transaction.world, change, report.clients),
            change.task_id,
        )
        request = {"title": f"Review of {task_id}", "text": reviewing.instructions(task_id)}
        is_request = isinstance(entries[0].facts, f.TaskRequested)
        transaction.append(entries, written(request if is_request else {}))


def _failure(failed: CheckResult, *, has_moved: bool) -> str:
    how = "ran out of time" if failed.timed_out else f"exited with {failed.exit_code}"
    where = " on the target as that now is, with your change on top" if has_moved else ""
    text = f"`{failed.command}` {how}{where}. The end of its output:\n{failed.output}"
    if failed.on_target is not None:
        text += f"\n\nIt fails on the target too, without your change:\n{failed.on_target}"
    return text
