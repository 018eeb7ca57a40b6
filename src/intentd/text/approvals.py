"""Approvals in words."""

import textwrap
from datetime import UTC, datetime

from intentd.protocol import views
from intentd.protocol.gateway import ACTION_WORDS
from intentd.text import changes, hooks
from intentd.text.gateway import warning_lines
from intentd.text.outside import exact, exact_path, source_of
from intentd.text.phrases import Body, names, span, with_text, written
from intentd.text.quoting import one_line
from intentd.text.rules import rule_words


def approval_state(approval: views.Approval) -> str:
    if approval.decided_by:
        words = {"approved": "answered", "rejected": "declined"} if approval.questions else {}
        by = f"{approval.decided_by} ({approval.decided_by_kind})"
        via = f", by {approval.via}" if approval.via else ""
        via += f", by the rule {names(approval.rules)}" if approval.rules else ""
        return f"{words.get(approval.status, approval.status)} by {by}{via}"
    if approval.status != "pending":
        return approval.status + (f" ({approval.reason})" if approval.reason else "")
    left = ""
    if approval.expires_at:
        left = f", {span((approval.expires_at - datetime.now(UTC)).total_seconds())} left"
    return f"pending with {names(approval.approvers)}{left}"


def approval_heading(approval: views.Approval) -> str:
    on = f" on {approval.task_id}" if approval.task_id else ""
    return f"{approval.approval_id} {approval.subject} from {approval.requester}{on}"


def approval_card(approval: views.Approval) -> str:
    """All that is being decided, since a decision is bound to it."""
    shown: Body = {"title": approval.title} | approval.shown
    taint = shown.pop("taint", None)
    earlier = shown.pop("earlier", None)
    heading = f"{approval_heading(approval)}: {approval_state(approval)}"
    if approval.subject in ("tool_call", "evidence"):
        lines = [heading, *_request_terms(approval, shown)]
    elif approval.questions:
        lines = [with_text(heading, written(approval.shown))]
    elif approval.subject == "provider":
        lines = [heading, *_quarantine_terms(shown)]
    elif approval.subject == "result" and "commit" in shown:
        terms = "\n".join(changes.card_lines(approval.task_id, shown))
        lines = [with_text(heading, written(shown)), textwrap.indent(terms, "  ")]
    else:
        if approval.subject == "hook" and "schedule" in shown:
            shown["schedule"] = hooks.timing(shown["schedule"], shown.pop("next_run_at", None))
        shown.pop("grantable", None)
        lines = [with_text(heading, written(shown, shown))]
        if approval.subject == "result":
            lines.append(f"  {changes.PLAIN_RESULT}")
    if earlier:
        lines += _earlier_lines(earlier)
    if taint:
        lines.append(f"  Untrusted source: {one_line(source_of(taint))}.")
    if approval.always:
        option = "--always" + " --even-if-tainted" * approval.always[0].even_if_tainted
        lines.append(f"  With {option}: {'; '.join(map(rule_words, approval.always))}")
    if said := decision_text(approval):
        lines.append(with_text(f"{approval.decided_by} wrote:", said))
    return "\n".join(lines)


def decision_text(approval: views.Approval) -> str:
    """The answers to its questions, and the decider's note."""
    return written({"text": approval.text, "answers": approval.answers})


def _earlier_lines(earlier: Body) -> list[str]:
    again = f"  Submitted again: {earlier['rejected_by']} rejected {earlier['approval_id']}."
    lines = [with_text(again, earlier["note"], "    ")]
    if earlier["changes"]:
        lines.append(with_text("  What has changed in its text since:", earlier["changes"], "    "))
    elif earlier["changes"] is not None:
        lines.append("  Its text is the same as before.")
    return lines


def _request_terms(approval: views.Approval, shown: Body) -> list[str]:
    traits = [shown[name] for name in ("effect", "sensitivity") if name in shown]
    traits += [f"for {shown['hook_id']}"] if "hook_id" in shown else []
    what = one_line(f"{approval.delegation_id}: {shown['title']} ({', '.join(traits)})")
    sent = shown.get("payload", shown.get("arguments"))
    lines = [
        with_text(f"  {what}", None if sent is None else exact(sent)),
        f"  {shown['verdict']}: {one_line('; '.join(shown['reasons']))}.",
    ]
    if "folder" in shown:
        lines.insert(1, f"  Folder: {exact_path(shown['folder'])}")
    elif "checkout" in shown:
        lines.insert(1, f"  Called from: {exact_path(shown['checkout'])}")
    lines += (
        f"  Its {name}: {one_line(exact(shown[name], compact=True))}"
        for name in ("roots", "meta")
        if name in shown
    )
    if "action" in shown:
        lines.append(f"  The call {ACTION_WORDS[shown['action']]}.")
    if "evidence_id" in shown:
        lines.append(f"  What came is held as {shown['evidence_id']}; read that before you decide.")
    return lines


def _quarantine_terms(shown: Body) -> list[str]:
    effect = "pins it as it is now" if shown["cause"] == "drift" else "lets it work again"
    return [
        with_text(f"  {one_line(shown['title'])}", shown.get("diff")),
        *(f"  {line}" for line in warning_lines(shown.get("warnings", ()))),
        f"  Approving {effect}. Until then it takes no calls.",
    ]
