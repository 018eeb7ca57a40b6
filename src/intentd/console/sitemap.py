"""The address of each page."""

from collections.abc import Awaitable, Callable

from starlette.responses import Response

from intentd.console.pages import (
    agents,
    board,
    decisions,
    diff,
    history,
    providers,
    schedule,
    task,
    workers,
)
from intentd.console.visit import Page, Visit

PAGES: dict[str, Callable[[Visit], Awaitable[Page | Response]]] = {
    "": decisions.show,
    "/approvals/{approval_id}": decisions.show_one,
    "/board": board.show,
    "/tasks/{task_id}": task.show,
    "/tasks/{task_id}/diff": diff.show,
    "/tasks/{task_id}/artifacts/{sha256}": task.artifact,
    "/workers": workers.show,
    "/agents": agents.show,
    "/schedule": schedule.show,
    "/providers": providers.show_all,
    "/providers/{provider_id}": providers.show_one,
    "/evidence/{evidence_id}": providers.show_evidence,
    "/history": history.show,
    "/lineage": history.show_lineage,
}
