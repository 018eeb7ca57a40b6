"""The app-server's requests for permission, as a person is shown them."""

from collections.abc import Callable
from typing import Any, NamedTuple

Message = dict[str, Any]

# Codex's own bookkeeping. Everything else in a request is shown to the approver.
_NOT_SHOWN = (
    *("threadId", "turnId", "itemId", "approvalId", "startedAtMs", "environmentId"),
    *("availableDecisions", "commandActions", "proposedExecpolicyAmendment"),
)


class Prompt(NamedTuple):
    tool: str
    input: dict[str, Any]
    yes: Message
    no: Message

    @property
    def may_leave_sandbox(self) -> bool:
        """Codex does not say whether a command that it asks about would stay inside."""
        return self.tool in ("shell", "request_permissions")


def read_prompt(method: str, about: Message, changes_of: Callable[[Message], Any]) -> Prompt | None:
    """None for a request that a yes or no does not answer, or whose content cannot be shown."""
    shown = {k: v for k, v in about.items() if v is not None and k not in _NOT_SHOWN}
    yes, no = {"decision": "accept"}, {"decision": "decline"}
    if method == "item/commandExecution/requestApproval":
        return Prompt("shell", shown, yes, no)
    if method == "item/fileChange/requestApproval":
        changes = changes_of(about)
        return Prompt("apply_patch", {"changes": changes, **shown}, yes, no) if changes else None
    if method == "item/permissions/requestApproval":
        granted = {"permissions": about.get("permissions") or {}, "scope": "turn"}
        return Prompt("request_permissions", shown, granted, {"permissions": {}})
    meta = about.get("_meta") or {}
    if (
        method == "mcpServer/elicitation/request"
        and meta.get("codex_approval_kind") == "mcp_tool_call"
    ):
        tool = f"mcp__{about.get('serverName')}__{meta.get('tool_name')}"
        accept = {"action": "accept", "content": {}}
        return Prompt(tool, meta.get("tool_params") or {}, accept, {"action": "decline"})
    return None
