"""Scheduling, moving, cancelling and reading hooks."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

import msgspec

from intentd.client.base import Options, audience
from intentd.client.gateway import GatewayClient
from intentd.client.reading import Paging
from intentd.client.transport import segment
from intentd.protocol import intents as i
from intentd.protocol import views
from intentd.protocol.hooks import HOOK_KINDS, OpenTask
from intentd.protocol.intents import Reply, new_intent_id
from intentd.protocol.names import fold
from intentd.protocol.problems import Refusal
from intentd.protocol.views import Page


class HookClient(GatewayClient):
    """`params` and `schedule` are as on the wire: `{"after_seconds": 3600}`. A rejection is
    raised as a `Refusal` whose `extra` has the `hook_id`.
    """

    def schedule_hook(
        self,
        kind: str,
        params: Mapping[str, Any],
        schedule: Mapping[str, Any],
        *,
        text: str | None = None,
        task_id: str | None = None,
        thread_id: str | None = None,
        requires_approval: bool = False,
        token_estimate: int | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        shape = HOOK_KINDS.get(fold(kind))
        if shape and shape.IS_A_TOOL_CALL and not params.get("folder"):
            folder = self._folder_for_calls()
            params = {**params, "folder": folder} if folder else params
        if shape is OpenTask and (to := _workers_in(params.get("to"))):
            to, checkout = self._locate(to)
            params = {"checkout": checkout, **params, "to": to}
        body = i.ScheduleHook(
            kind=kind,
            params=dict(params),
            schedule=self._located(schedule),
            text=text,
            requires_approval=requires_approval,
            token_estimate=token_estimate,
        )
        return self.send(body, task_id=task_id, thread_id=thread_id, **options)

    def reschedule_hook(
        self,
        hook_id: str,
        schedule: Mapping[str, Any],
        text: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        """What `schedule` leaves out stays as it is, such as the zone and the runs left."""
        whole = dict(schedule)
        if _signal_in(whole) and not _signal_in(self.hook(hook_id).schedule):
            whole = self._located(whole)
        body = i.RescheduleHook(schedule=whole, text=text)
        return self.send(body, hook_id=hook_id, **options)

    def cancel_hook(
        self, hook_id: str, text: str | None = None, **options: Unpack[Options]
    ) -> Reply:
        return self.send(i.CancelHook(text=text), hook_id=hook_id, **options)

    def send_signal(
        self,
        name: str,
        text: str | None = None,
        *,
        project: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        """Fire the hooks that wait for `name` in your project, or else in this folder's."""
        body = i.SendSignal(name=name, text=text, project=project or self._folders_project())
        return self.send(body, **options)

    def _located(self, schedule: Mapping[str, Any]) -> dict[str, Any]:
        if _signal_in(schedule) and not schedule["when"].get("project"):
            return {**schedule, "when": {**schedule["when"], "project": self._folders_project()}}
        return dict(schedule)

    def _folders_project(self) -> str | None:
        """None for a participant that has a project of its own."""
        from intentd.client.project import project_of

        folder = Path(self.folder or Path.cwd())
        return None if self.me().project else project_of(folder, self._transport.home)

    def end_thread(
        self, thread_id: str, text: str | None = None, **options: Unpack[Options]
    ) -> Reply:
        return self.send(i.EndThread(text=text), thread_id=thread_id, **options)

    def admit_apml(
        self,
        apml: str,
        *,
        task_id: str | None = None,
        thread_id: str | None = None,
        intent_id: str | None = None,
    ) -> Page[views.Hook]:
        """Each hook in the answer, as `pending` or `rejected`."""
        scope = {"task_id": task_id, "thread_id": thread_id}
        body = {"apml": apml, "intent_id": intent_id or new_intent_id(), **scope}
        return self._call("POST", "/hooks/apml", Page[views.Hook], body=body)

    def preview_schedule(
        self, schedule: Mapping[str, Any], *, start: datetime | None = None, count: int = 5
    ) -> views.Preview:
        body = {"schedule": dict(schedule), "from": start, "count": count}
        return self._call("POST", "/hooks/preview", views.Preview, body=body)

    def hook(self, hook_id: str) -> views.Hook:
        return self._get(f"/hooks/{segment(hook_id)}", views.Hook)

    def hooks(
        self,
        *,
        status: str | None = None,
        kind: str | None = None,
        author: str | None = None,
        target: str | None = None,
        project: str | None = None,
        task_id: str | None = None,
        thread_id: str | None = None,
        **paging: Unpack[Paging],
    ) -> Page[views.Hook]:
        what = {"status": status, "kind": kind, "author": author, "target": target}
        where = {"project": project, "task_id": task_id, "thread_id": thread_id}
        return self._get("/hooks", Page[views.Hook], **what, **where, **paging)

    def budgets(self, participant: str | None = None) -> views.Budgets:
        """An agent's own; for a human, every agent's."""
        return self._get("/budget", views.Budgets, participant_id=participant)


def _signal_in(schedule: Mapping[str, Any]) -> bool:
    return isinstance(when := schedule.get("when"), Mapping) and bool(when.get("signal"))


def _workers_in(given: Any) -> i.Audience | None:
    """If `to` is malformed, the broker says so, and puts the rejection on record."""
    try:
        is_typed = isinstance(given, str | list | tuple | i.Audience)
        to = audience(given) if is_typed else msgspec.convert(given, i.Audience)
    except (Refusal, ValueError, TypeError, AttributeError, msgspec.ValidationError):
        return None
    return to if to.workers else None
