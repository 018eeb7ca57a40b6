"""The record of an approval, whatever it is about."""

from datetime import datetime

from intentd.protocol.facts import Subject
from intentd.protocol.requests import ApprovalStatus
from intentd.store.records import Record
from intentd.store.views import view


@view(
    "approvals",
    key="approval_id TEXT",
    columns="event_id INTEGER, status TEXT, subject TEXT, asker TEXT, project TEXT, task_id TEXT",
    numbered=True,
    indexes=("(status, event_id)", "(task_id, event_id)"),
)
class Approval(Record, frozen=True, kw_only=True):
    approval_id: str
    event_id: int
    digest: str
    subject: Subject
    asker: str
    approvers: tuple[str, ...]
    created_at: datetime
    status: ApprovalStatus = "pending"
    private: bool = False
    is_dialog: bool = False  # it stands for a dialog in its asker's window
    hides_dialog: bool = False
    question_count: int = 0
    project: str | None = None
    task_id: str | None = None
    thread_id: str | None = None
    hook_id: str | None = None
    delegation_id: str | None = None
    expires_at: datetime | None = None
    closed_at: datetime | None = None
    close_event_id: int | None = None
    decided_by: str | None = None
    reason: str | None = None
