"""For windows and their adapters: signals, wakes, permission prompts, paths and usage."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Unpack

from intentd.client.base import BaseClient, Options, many
from intentd.client.project import ignores_case
from intentd.protocol import intents as i
from intentd.protocol import views
from intentd.protocol.intents import Reply
from intentd.protocol.windows import Signal, WindowReply, WindowSignal


class WindowClient(BaseClient):
    def signal(self, signal: Signal, **fields: Any) -> WindowReply:
        """`fields` are those of `WindowSignal`."""
        body = WindowSignal(signal=signal, **fields)
        return self._call("POST", "/window/signals", WindowReply, body=body)

    def await_wake(
        self, wait: float, route: Literal["wake", "resume", "none"] = "wake"
    ) -> str | None:
        """The notice to pass on, if one falls due within `wait` seconds."""
        query = {"wait": wait, "route": route}
        return self._call("POST", "/window/wake", WindowReply, query=query).notice

    def request_permission(
        self,
        title: str,
        *,
        tool: str | None = None,
        input: dict[str, Any] | None = None,
        text: str | None = None,
        folder: str | None = None,
        outside_sandbox: bool = False,
        hides_dialog: bool = False,
        ttl_seconds: float | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        """Standing rules judge paths against the checkout of `folder`, or else of this client's."""
        from intentd.checkout_paths import place_of_prompt

        checkout = str(folder or self.folder or Path.cwd())
        body = i.RequestPermission(
            **place_of_prompt(tool or "", input or {}, checkout),
            outside_sandbox=outside_sandbox,
            title=title,
            tool=tool,
            input=input,
            text=text,
            hides_dialog=hides_dialog,
            ttl_seconds=ttl_seconds,
        )
        return self.send(body, **options)

    def reserve_paths(
        self,
        paths: Sequence[str],
        *,
        task_id: str | None = None,
        ttl_seconds: float | None = None,
        project: str | None = None,
        ignore_case: bool | None = None,
        text: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        """By default, case is ignored if git ignores it in this client's folder."""
        if ignore_case is None:
            ignore_case = ignores_case(Path(self.folder or Path.cwd()))
        body = i.ReservePaths(
            paths=many(paths),
            ttl_seconds=ttl_seconds,
            project=project,
            ignore_case=ignore_case,
            text=text,
        )
        return self.send(body, task_id=task_id, **options)

    def release_paths(
        self,
        paths: Sequence[str] = (),
        *,
        task_id: str | None = None,
        holder: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.ReleasePaths(paths=many(paths), holder=holder)
        return self.send(body, task_id=task_id, **options)

    def reservations(self) -> views.Page[views.Reservation]:
        return self._get("/reservations", views.Page[views.Reservation])

    def report_usage(
        self,
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cached_tokens: int = 0,
        cost_usd: float | None = None,
        task_id: str | None = None,
        hook_id: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.ReportUsage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cached_tokens=cached_tokens,
            cost_usd=cost_usd,
        )
        return self.send(body, task_id=task_id, hook_id=hook_id, **options)

    def usage(
        self,
        *,
        participant: str | None = None,
        task_id: str | None = None,
        since: datetime | None = None,
    ) -> views.Page[views.Usage]:
        return self._get(
            "/usage",
            views.Page[views.Usage],
            participant_id=participant,
            task_id=task_id,
            since=since,
        )
