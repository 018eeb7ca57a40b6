"""Reading inboxes, tasks, approvals, participants and the log, and searching it."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Literal, Protocol, TypedDict, TypeVar, Unpack

from intentd.client.base import BaseClient
from intentd.client.transport import segment
from intentd.protocol import views
from intentd.protocol.requests import MAX_PAGE_ITEMS
from intentd.protocol.views import Page


class Paging(TypedDict, total=False):
    after: int | None
    limit: int | None
    order: Literal["oldest", "newest"]


class _Positioned(Protocol):
    @property
    def event_id(self) -> int: ...


P = TypeVar("P", bound=_Positioned)


def every(read: Callable[..., Page[P]], *arguments: Any, **filters: Any) -> Iterator[P]:
    """Every item of a paged read: `every(client.tasks, status="open")`."""
    after = filters.pop("after", None)
    while True:
        page = read(*arguments, after=after, limit=MAX_PAGE_ITEMS, **filters)
        yield from page.items
        if not page.more:
            return
        after = page.items[-1].event_id


class ReadingClient(BaseClient):
    def inbox(
        self,
        *,
        after: int | None = None,
        limit: int | None = None,
        wait: float | None = None,
        participant: str | None = None,
        peek: bool = False,
    ) -> views.Inbox:
        """Unread items. They stay unread until `ack`. Only the owner may name a `participant`.

        With `peek`, a call's outcome among them does not count as read.
        """
        path = f"/inbox/{segment(participant or self.name)}"
        unread = self._transport.poll(
            lambda part: self._get(
                path, views.Inbox, after=after, limit=limit, wait=part, peek=peek or None
            ),
            wait,
            lambda inbox: bool(inbox.items),
        )
        self._note_seen(unread.items)
        return unread

    def _note_seen(self, events: list[views.Event]) -> None:
        if events:
            kept = self._seen_hashes
            if len(kept) > 2 * MAX_PAGE_ITEMS:
                kept = dict(list(kept.items())[-MAX_PAGE_ITEMS:])
            kept.update({each.event_id: each.hash for each in events})
            self._seen_hashes = kept

    def ack(self, event_id: int, *, alone: bool = False) -> int:
        """Mark the items up to `event_id` as read, or that one `alone`, and give the cursor.

        An id that was read before the store was restored marks nothing that came after.
        """
        path = f"/inbox/{segment(self.name)}/ack"
        body = {"event_id": event_id} | ({"alone": True} if alone else {})
        seen_hash = self._seen_hashes.get(event_id)
        return self._call("POST", path, views.Cursor, body=body, seen_hash=seen_hash).cursor

    def status(self) -> views.Status:
        return self._get("/status", views.Status)

    def task(self, task_id: str) -> views.Task:
        return self._get(f"/tasks/{segment(task_id)}", views.Task)

    def tasks(
        self,
        *,
        status: str | None = None,
        project: str | None = None,
        requester: str | None = None,
        assignee: str | None = None,
        offered_to: str | None = None,
        **paging: Unpack[Paging],
    ) -> Page[views.Task]:
        parties = {"requester": requester, "assignee": assignee, "offered_to": offered_to}
        return self._get(
            "/tasks", Page[views.Task], status=status, project=project, **parties, **paging
        )

    def approval(self, approval_id: str, *, wait: float | None = None) -> views.Approval:
        """With `wait`, return when it is no longer pending or the time is up."""
        return self._transport.poll(
            lambda part: self._get(f"/approvals/{segment(approval_id)}", views.Approval, wait=part),
            wait,
            lambda approval: approval.status != "pending",
        )

    def approvals(
        self,
        *,
        status: str | None = None,
        subject: str | None = None,
        project: str | None = None,
        task_id: str | None = None,
        requester: str | None = None,
        approver: str | None = None,
        **paging: Unpack[Paging],
    ) -> Page[views.Approval]:
        about = {"subject": subject, "project": project, "task_id": task_id}
        parties = {"requester": requester, "approver": approver}
        return self._get(
            "/approvals", Page[views.Approval], status=status, **about, **parties, **paging
        )

    def participant(self, name: str) -> views.Participant:
        return self._get(f"/participants/{segment(name)}", views.Participant)

    def participants(
        self,
        *,
        status: str | None = None,
        project: str | None = None,
        role: str | None = None,
        capability: str | None = None,
        kind: str | None = None,
        **paging: Unpack[Paging],
    ) -> Page[views.Participant]:
        traits = {"project": project, "role": role, "capability": capability, "kind": kind}
        return self._get(
            "/participants", Page[views.Participant], status=status, **traits, **paging
        )

    def thread(self, thread_id: str, **paging: Unpack[Paging]) -> views.Thread:
        return self._get(f"/threads/{segment(thread_id)}", views.Thread, **paging)

    def replay(
        self,
        *,
        task_id: str | None = None,
        thread_id: str | None = None,
        kind: str | None = None,
        sender: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        wait: float | None = None,
        **paging: Unpack[Paging],
    ) -> Page[views.Event]:
        about = {"task_id": task_id, "thread_id": thread_id, "kind": kind, "sender": sender}
        times = {"since": since, "until": until, "wait": wait}
        page = self._get("/events/replay", Page[views.Event], **about, **times, **paging)
        self._note_seen(page.items[:1] + page.items[-1:])
        return page

    def lineage(self, identifier: str | int, **paging: Unpack[Paging]) -> Page[views.Event]:
        return self._get(f"/lineage/{segment(identifier)}", Page[views.Event], **paging)

    def search(
        self,
        text: str,
        *,
        project: str | None = None,
        task_id: str | None = None,
        kind: str | None = None,
        sender: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        **paging: Unpack[Paging],
    ) -> views.Page[views.Event]:
        """Events with every word of `text`, or a word that starts so; newest first."""
        within = {"project": project, "task_id": task_id, "kind": kind, "sender": sender}
        times = {"since": since, "until": until}
        return self._get("/search", views.Page[views.Event], q=text, **within, **times, **paging)

    def diagnose(self, identifier: str) -> views.Diagnosis:
        """What a task, approval, hook, request or participant waits for."""
        return self._get(f"/diagnosis/{segment(identifier)}", views.Diagnosis)
