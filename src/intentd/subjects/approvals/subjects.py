"""What differs between approvals by what they are about. Each subject declares its own."""

from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from intentd.kernel.records import Participant
from intentd.kernel.world import State
from intentd.protocol.facts import Subject
from intentd.protocol.intents import GrantScope
from intentd.protocol.rules import Rule
from intentd.subjects.approvals.records import Approval

# An approval's title, and all that is being decided.
Terms = tuple[str, dict[str, Any]]


class Texts(Protocol):
    """Events' content, which records do not hold."""

    def content(self, event_id: int) -> dict[str, Any]:
        """What the event's sender wrote."""

    def body(self, event_id: int) -> dict[str, Any]:
        """What the sender wrote, together with the event's facts."""


def as_written(state: State, approval: Approval, texts: Texts) -> Terms:
    written = texts.content(approval.event_id)
    heading = (written.get("text") or "").strip().partition("\n")[0][:200]
    return written.get("title") or heading, written


class ApprovalSubject(Struct, frozen=True, kw_only=True):
    name: Subject
    # How a sentence names one, as in "waits for owner to decide on {asker}'s claim".
    described_as: str
    # What a notification says when one opens.
    announced_as: str
    terms: Callable[[State, Approval, Texts], Terms] = as_written
    # Whoever the policy lets approve may decide it, even while tainted. Otherwise only approvers.
    is_among_colleagues: bool = False
    # Who may decide it without a role, if it is put to them.
    needs_no_role: Callable[[Participant], bool] = lambda participant: False
    # It spends a person's own money, so that person may decide it without the role `approver`.
    is_for_own_person: Callable[[State, Approval], bool] = lambda state, approval: False
    # It belongs to the request that its event names.
    is_of_a_request: bool = False
    # Its asker can do nothing else meanwhile.
    blocks_asker: bool = False
    can_be_withdrawn: bool = False
    grant_scopes: Callable[[State, Approval], tuple[GrantScope, ...]] = lambda state, approval: ()
    # The standing rules that could be made of it.
    always: Callable[[State, Approval, Texts], tuple[Rule, ...]] = lambda state, approval, texts: ()
    # Who hears how it ended, and whether that is worth waking a window for.
    tells_asker: bool = True
    also_tells: Callable[[State, Approval], tuple[str, ...]] = lambda state, approval: ()
    approving_wakes: bool = True
    cancelling_wakes: bool = False

    def __post_init__(self) -> None:
        SUBJECTS[self.name] = self


SUBJECTS: dict[str, ApprovalSubject] = {}
