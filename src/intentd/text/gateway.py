"""Providers, their tools, requests and held evidence in words."""

from intentd.protocol.gateway import ACTION_WORDS, TOOL_CALL
from intentd.protocol.gateway_views import Evidence, Grant, Provider, Request, Tool
from intentd.text.outside import exact, exact_path, result_text
from intentd.text.phrases import names, with_text
from intentd.text.quoting import framed, one_line


def provider_standing(provider: Provider) -> str:
    reason = f": {one_line(provider.reason)}" if provider.reason else ""
    return f"{provider.provider_id} is {provider.state} at {provider.tier}{reason}."


def pin_of(tool: Tool) -> str:
    """The tool's pin, in the form that `--tool` takes."""
    return ",".join(filter(None, (tool.effect, *tool.labels, tool.sensitivity)))


def proposal_for(tool: Tool) -> str:
    return ",".join((tool.proposed_effect, *tool.proposed_labels))


FEATURE_WORDS = {
    "resources": "agents list and read its resources",
    "prompts": "people use its prompts",
    "logging": "its log messages reach the client",
    "roots": "it is told which folders the client has open, and may then reach those",
    "elicitation": "it asks the person questions during a call",
    "sampling": "it has the client's model write for it, at your cost",
}


def feature_pin_of(feature: Tool) -> str:
    """The feature's pin, in the form that the walk-through takes."""
    return ",".join(filter(None, ("allow", *feature.labels, feature.sensitivity)))


def feature_card(feature: Tool) -> str:
    state = feature_pin_of(feature) if feature.pinned else "not pinned"
    heading = f"feature {feature.name} ({FEATURE_WORDS[feature.name]}): {state}"
    parts = (feature.descriptor or {}).values()
    lines = [exact(each, compact=True) for part in parts for each in part.values()]
    return "\n".join([with_text(heading, "\n".join(lines)), *warning_lines(feature.warnings)])


def tool_card(tool: Tool) -> str:
    """Every field that is pinned, since each of them reaches a model."""
    state = pin_of(tool) if tool.pinned else f"not pinned; it looks {proposal_for(tool)}"
    fields = dict(tool.descriptor or {})
    fields.pop("name", None)
    lines = [str(fields.pop("description", ""))]
    lines += (f"{name}: {exact(value, compact=True)}" for name, value in fields.items())
    card = with_text(f"{one_line(tool.name)}: {state}", "\n".join(lines).strip())
    return "\n".join([card, *warning_lines(tool.warnings)])


def warning_lines(warnings: tuple[str, ...] | list[str]) -> list[str]:
    return [f"Warning: {one_line(each)}" for each in warnings]


def provider_heading(provider: Provider) -> str:
    """All of a provider's card but its tools and grants."""
    lines = [provider_standing(provider)]
    if provider.kind == "host":
        reach = "any provider" if provider.reach is None else names(provider.reach)
        lines.append(f"It is a host in {one_line(provider.project or '')}, and may reach {reach}.")
    elif provider.endpoint:
        lines.append(f"It is an MCP server: {one_line(provider.endpoint)}")
    if provider.descriptor_hash:
        lines.append(f"Pinned: {provider.descriptor_hash}")
    if provider.sign_in:
        lines.append("It needs you to sign in." if provider.sign_in == "needed" else "Signed in.")
    if provider.said:
        lines.append(with_text("It said:", provider.said))
    if provider.instructions:
        lines.append(with_text("Of itself it says:", provider.instructions))
    if provider.diff:
        lines += ("What has changed since it was pinned:", framed(provider.diff))
    return "\n".join([*lines, *warning_lines(provider.warnings)])


def _grant_line(grant: Grant) -> str:
    scope = grant.scope + (f" in {grant.repository}" if grant.repository else "")
    given = f"by {grant.granted_by}" + f" in {grant.approval_id}" * bool(grant.approval_id)
    return one_line(f"Granted: {grant.tool} for {scope}, {given} ({grant.rule_id})")


def provider_card(provider: Provider) -> str:
    grants = "\n".join(map(_grant_line, provider.grants))
    features = "\n".join(map(feature_card, provider.features))
    parts = (provider_heading(provider), *map(tool_card, provider.tools), features, grants)
    return "\n\n".join(filter(None, parts))


def wanted(request: Request) -> str:
    if request.kind == TOOL_CALL:
        return one_line(f"{request.provider_id}.{request.method or request.tool or '(not pinned)'}")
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
    if request.note:
        lines.append(with_text("Whoever rejected it wrote:", request.note))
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
    """Held content is shown whole, as JSON, since the verdict's cause may be in any part."""
    lines = [
        f"{evidence.evidence_id} is {evidence.status}: {evidence_source(evidence)}, "
        f"for {evidence.caller}",
        f"Verdict: {evidence.verdict}, {one_line(evidence.reason)}.",
        f"The call {ACTION_WORDS[evidence.action]}.",
    ]
    if evidence.content is not None:
        lines.append(with_text("As it came [outside data]:", exact(evidence.content)))
    return "\n".join(lines)
