"""The address of each form."""

from collections.abc import Awaitable, Callable

from intentd.console.forms import agents, approvals, hooks, messages, providers, rules, tasks
from intentd.console.visit import Done, Visit

FORMS: dict[str, Callable[[Visit], Awaitable[Done]]] = {
    "/approvals/{approval_id}/decide": approvals.decide,
    "/approvals/{approval_id}/answer": approvals.answer,
    "/tasks/{task_id}/questions/{question}/answer": messages.answer,
    "/threads/{thread_id}/write": messages.write,
    "/inbox/read": messages.mark_read,
    "/digest/seen": messages.mark_digest_seen,
    "/rules": rules.add,
    "/rules/proposed": rules.add_proposed,
    "/rules/{rule_id}/remove": rules.remove,
    "/checks": tasks.set_checks,
    "/tasks": tasks.create_task,
    "/tasks/{task_id}/cancel": tasks.cancel_task,
    "/tasks/{task_id}/reassign": tasks.reassign_task,
    "/tasks/{task_id}/drop-dependency": tasks.drop_dependency,
    "/workers/{worker_id}/stop": tasks.stop_worker,
    "/hooks/{hook_id}/move": hooks.move_hook,
    "/hooks/{hook_id}/cancel": hooks.cancel_hook,
    "/reminders": hooks.remind,
    "/adopt": agents.adopt,
    "/wakes": agents.switch_wakes,
    "/away": agents.switch_away,
    "/taint/clear": agents.clear_taint,
    "/providers/{provider_id}/switch": providers.switch_provider,
    "/providers/{provider_id}/grants/revoke": providers.revoke_grants,
    "/providers/{provider_id}/discover": providers.discover,
    "/providers/{provider_id}/pin": providers.pin,
    "/providers/{provider_id}/remove": providers.remove,
    "/providers/{provider_id}/sign-in": providers.begin_sign_in,
    "/providers/{provider_id}/signed-in": providers.finish_sign_in,
    "/evidence/{evidence_id}/release": providers.release_evidence,
    "/evidence/{evidence_id}/purge": providers.purge_evidence,
}
