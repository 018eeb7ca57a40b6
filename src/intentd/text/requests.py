"""Requests and held evidence in words."""

from intentd.protocol.gateway import ACTION_WORDS, TOOL_CALL
from intentd.protocol.gateway_views import Evidence, Request
from intentd.text.outside import exact, exact_path, result_text
from intentd.text.phrases import with_text
from intentd.text.quoting import one_line


def wanted(request: Request) -> str:
    if request.kind == TOOL_CALL:
        return one_line(f"{request.provider_id}.{request.tool or '(not pinned)'}")
    return one_line(f"{request.kind} {request.tool or ''}")


def _progress(request: Request) -> str:
    ran = "It has run and failed" if request.action == "failed" else "It has run"
    match request.status:
        case "awaiting_approval":
            return f"It has not run, and waits for {request.approval_id}."
        case "awaiting_release":
            return f"{ran}, and its result waits for {request.approval_id}."
        case "ready":
            return "It is admitted, and about to run."
        case "running":
            return "It is running."
    if request.outcome == "unknown":
        return "It may or may not have happened, and is not repeated."
    if not request.executed:
        return "It has not run."
    return f"{ran}." if request.status == "done" else f"{ran}, but its result is withheld."


def request_standing(request: Request) -> str:
    heading = f"{request.delegation_id} {wanted(request)} by {request.caller}"
    status = request.status if request.standing == request.status else "over"
    return f"{heading} is {status}. {_progress(request)}"


def request_card(request: Request) -> str:
    reason = one_line(request.reason)
    stop = "" if reason.endswith("?") else "."
    lines = [
        request_standing(request),
        f"Verdict on its {request.phase}: {request.verdict}, {reason}{stop}",
    ]
    if request.folder:
        lines.append(f"Folder: {exact_path(request.folder)}")
    if request.evidence_id:
        lines.append(f"What came is kept as {request.evidence_id}, for approvers.")
    if report := request.progress:
        total = f" of {report.total:g}" if report.total else ""
        lines.append(with_text(f"Progress: {report.progress:g}{total}", report.message))
    if request.result is not None:
        lines.append(with_text("Its result [outside data]:", result_text(request.result)))
    return "\n".join(lines)


def evidence_source(evidence: Evidence) -> str:
    source = ".".join(filter(None, (evidence.provider_id, evidence.tool)))
    return one_line(f"the {evidence.phase} of {evidence.delegation_id} ({source})")


def evidence_card(evidence: Evidence) -> str:
    """All of it as JSON, since the cause may be in any part."""
    lines = [
        f"{evidence.evidence_id} is {evidence.status}: {evidence_source(evidence)}, "
        f"for {evidence.caller}",
        f"Verdict: {evidence.verdict}, {one_line(evidence.reason)}.",
        f"The call {ACTION_WORDS[evidence.action]}.",
    ]
    if evidence.content is not None:
        lines.append(with_text("As it came [outside data]:", exact(evidence.content)))
    return "\n".join(lines)
