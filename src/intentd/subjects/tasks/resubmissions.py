"""What the card of a result says of the one before it, if that was rejected."""

import difflib
from typing import Any

from intentd.kernel.world import State
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import Texts
from intentd.subjects.tasks.records import Task

# Comparing takes time that grows with the square of this.
_MOST_LINES_COMPARED = 1000


def earlier_rejection(state: State, approval: Approval, texts: Texts) -> dict[str, Any]:
    """`changes` is a diff of the two texts and their artifacts, or None if they are too long."""
    if approval.subject != "result":
        return {}
    task = state.require(Task, approval.task_id)
    submissions = [each for each in task.submissions if each.event_id <= approval.event_id]
    earlier = [
        (each, state.require(Approval, each.approval_id))
        for each in submissions
        if each.approval_id not in (None, approval.approval_id)
    ]
    rejected = [pair for pair in earlier if pair[1].status == "rejected"]
    if not rejected:
        return {}
    before, decided = rejected[-1]
    assert decided.close_event_id
    own = next((e for e in submissions if e.approval_id == approval.approval_id), submissions[-1])
    old, new = (_lines(texts.content(each.event_id)) for each in (before, own))
    changes = None
    if max(len(old), len(new)) <= _MOST_LINES_COMPARED:
        changes = "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
    return {
        "earlier": {
            "approval_id": decided.approval_id,
            "rejections": len(rejected),
            "rejected_by": decided.decided_by,
            "note": texts.content(decided.close_event_id).get("text"),
            "changes": changes,
        }
    }


def _lines(written: dict[str, Any]) -> list[str]:
    artifacts = written.get("artifacts") or ()
    listed = [artifacts] if isinstance(artifacts, str) else artifacts
    return [*(written.get("text") or "").splitlines(), *(f"artifact: {each}" for each in listed)]
