"""The address of each page."""

from collections.abc import Awaitable, Callable

from starlette.responses import Response

from intentd.console.pages import (
    agents,
    board,
    checks,
    decisions,
    diff,
    digest,
    history,
    hook,
    providers,
    rules,
    schedule,
    task,
    workers,
)
from intentd.console.visit import Page, Visit

PAGES: dict[str, Callable[[Visit], Awaitable[Page | Response]]] = {
    "": decisions.show,
    "/approvals/{approval_id}": decisions.show_one,
    "/digest": digest.show,
    "/rules": rules.show,
    "/checks": checks.show,
    "/board": board.show,
    "/tasks/{task_id}": task.show,
    "/tasks/{task_id}/diff": diff.show,
    "/tasks/{task_id}/artifacts/{sha256}": task.artifact,
    "/workers": workers.show,
    "/agents": agents.show,
    "/schedule": schedule.show,
    "/hooks/{hook_id}": hook.show,
    "/providers": providers.show_all,
    "/providers/{provider_id}": providers.show_one,
    "/providers/{provider_id}/pin": providers.show_pinning,
    "/providers/{provider_id}/signed-in": providers.show_signed_in,
    "/evidence/{evidence_id}": providers.show_evidence,
    "/history": history.show,
    "/lineage": history.show_lineage,
}
