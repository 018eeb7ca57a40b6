"""Providers and their tools in words."""

from intentd.protocol.gateway_views import Grant, Provider, Tool
from intentd.text.outside import exact
from intentd.text.phrases import names, with_text
from intentd.text.quoting import framed, one_line


def provider_standing(provider: Provider) -> str:
    reason = f": {one_line(provider.reason)}" if provider.reason else ""
    return f"{provider.provider_id} is {provider.state} at {provider.tier}{reason}."


def pin_of(tool: Tool) -> str:
    """As `--tool` takes it."""
    return ",".join(filter(None, (tool.effect, *tool.labels, tool.sensitivity)))


def tool_card(tool: Tool) -> str:
    """Every field that is pinned, since each of them reaches a model."""
    state = pin_of(tool) if tool.pinned else f"not pinned; it looks {tool.proposed_effect}"
    fields = dict(tool.descriptor or {})
    fields.pop("name", None)
    lines = [str(fields.pop("description", ""))]
    lines += (f"{name}: {exact(value, compact=True)}" for name, value in fields.items())
    card = with_text(f"{one_line(tool.name)}: {state}", "\n".join(lines).strip())
    return "\n".join([card, *warning_lines(tool.warnings)])


def warning_lines(warnings: tuple[str, ...] | list[str]) -> list[str]:
    return [f"Warning: {one_line(each)}" for each in warnings]


def provider_heading(provider: Provider) -> str:
    """All but its tools."""
    lines = [provider_standing(provider)]
    if provider.kind == "host":
        reach = "any provider" if provider.reach is None else names(provider.reach)
        lines.append(f"It is a host in {one_line(provider.project or '')}, and may reach {reach}.")
    elif provider.endpoint:
        lines.append(f"It is an MCP server: {one_line(provider.endpoint)}")
    if provider.descriptor_hash:
        lines.append(f"Pinned: {provider.descriptor_hash}")
    if provider.said:
        lines.append(with_text("It said:", provider.said))
    if provider.instructions:
        lines.append(with_text("Of itself it says:", provider.instructions))
    if provider.diff:
        lines += ("What has changed since it was pinned:", framed(provider.diff))
    return "\n".join([*lines, *warning_lines(provider.warnings)])


def _grant_line(grant: Grant) -> str:
    scope = grant.scope + (f" in {grant.repository}" if grant.repository else "")
    given = f"by {grant.granted_by} in {grant.approval_id}"
    return one_line(f"Granted: {grant.tool} for {scope}, {given}")


def provider_card(provider: Provider) -> str:
    grants = "\n".join(map(_grant_line, provider.grants))
    parts = (provider_heading(provider), *map(tool_card, provider.tools), grants)
    return "\n\n".join(filter(None, parts))
