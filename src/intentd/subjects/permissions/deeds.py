"""What a client's prompt asks to do, for the standing rules."""

import msgspec

from intentd.kernel.records import Participant
from intentd.kernel.world import State
from intentd.protocol.intents import RequestPermission
from intentd.protocol.masks import mask_in
from intentd.protocol.prompts import EDIT_TOOLS, FOLDER_KEYS, SHELL_TOOLS
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import Texts
from intentd.subjects.standing_rules.records import Deed
from intentd.subjects.standing_rules.rules import person_of

# These ask for a way out of the sandbox.
_LEAVING = ("dangerouslyDisableSandbox", "sandbox_permissions", "with_escalated_permissions")
# The keys of a shell tool's input that leave what runs to its `command`. Any other, such as one
# that sets variables or opens the network, is for a person to read.
_UNDERSTOOD = (
    *("command", "description", "reason", "justification", "patterns", "resources", "kind"),
    *("timeout", "timeout_ms", "run_in_background", "background", "is_background"),
    *FOLDER_KEYS,
    *_LEAVING,
)


def deed_in(asker: Participant, prompt: RequestPermission, *, tainted: bool) -> Deed:
    """It reads the tool's own input, and never the title."""
    given, tool = prompt.input or {}, (prompt.tool or "").casefold()
    line = given.get("command") if tool in SHELL_TOOLS else None
    if tool in SHELL_TOOLS:
        is_understood = isinstance(line, str) and given.keys() <= set(_UNDERSTOOD)
        is_understood = is_understood and given.get("kind", "command") == "command"
    elif tool in EDIT_TOOLS:
        is_understood = bool(prompt.edits) and not given.get("grantRoot")
    else:
        is_understood = True
    return Deed(
        person=person_of(asker),
        project=asker.project,
        tool=prompt.tool,
        line=line if isinstance(line, str) else None,
        edits=prompt.edits if tool in EDIT_TOOLS else (),
        tainted=tainted,
        outside_sandbox=prompt.outside_sandbox or any(map(given.get, _LEAVING)),
        needs_a_person=prompt.outside_checkout or not is_understood,
    )


def deed_of(state: State, approval: Approval, texts: Texts | None) -> Deed | None:
    """None if what is stored was masked, and so is not what would run."""
    if texts is None or mask_in(written := texts.content(approval.event_id)):
        return None
    asker, was_tainted = state.roster()[approval.asker], "taint" in texts.body(approval.event_id)
    prompt = msgspec.convert(written, RequestPermission)
    return deed_in(asker, prompt, tainted=was_tainted or asker.taint is not None)
