"""Hooks of every kind, on every kind of schedule."""

from datetime import timedelta

from tests.proof.simulation.moves import move
from tests.proof.simulation.stage import AGENTS, HUMANS, TIERS
from tests.proof.simulation.task_moves import audience
from tests.support.gateway import EFFECTS


def condition(stage):
    task, approval = stage.one_of("tasks", status="active"), stage.one_of("approvals")
    choices = [{"idle": stage.pick(AGENTS), "seconds": 300}]
    if task:
        choices += [{"task_id": task["task_id"]}, {"thread_ended": task["thread_id"]}]
    if approval:
        choices.append({"approval_id": approval["approval_id"]})
    return stage.pick(choices)


def schedule(stage):
    moment = stage.broker.clock.now() + timedelta(seconds=stage.pick([-60, 500, 4000, 90_000]))
    cron = stage.pick(["*/10 * * * *", "0 * * * *", "0 */6 * * *", "30 2 * * *"])
    return stage.pick(
        [
            {"after_seconds": 20},
            {"after_seconds": 600},
            {"at": moment.isoformat()},
            {"cron": "0 * * * *", "max_runs": 5},
            {"cron": cron, "max_runs": stage.pick([2, 4, 12]), "timezone": "America/New_York"},
            {"when": condition(stage), "for_seconds": 20_000},
            {"when": {"signal": "built"}, "for_seconds": 20_000, "max_runs": stage.pick([None, 3])},
        ]
    ) | {"missed": stage.pick(["fire_once", "fire_once", "skip"])}


@move(10)
def schedule_hook(stage):
    mark = stage.new_id()
    call = {"provider": stage.pick(TIERS), "tool": stage.pick(EFFECTS), "arguments": {"mark": mark}}
    kind, params = stage.pick(
        [
            ("remind", {"target": stage.pick([*AGENTS, *HUMANS]), "subject": "Look"}),
            ("follow_up", {"prompt": "Look again"}),
            ("request_task", {"title": "Later", "to": audience(stage)}),
            ("call_tool", call),
            ("call_tool", call),
        ]
    )
    body = {
        "kind": kind,
        "params": params,
        "schedule": schedule(stage),
        "requires_approval": stage.chance(0.15),
        "token_estimate": stage.pick([None, None, 1, 9000]),
    }
    task = stage.one_of("tasks", status="active") if stage.chance(0.25) else None
    actor = stage.actor([task["requester"]] if task else AGENTS)
    stage.intend(actor, "schedule_hook", body, intent_id=mark, task_id=task and task["task_id"])


@move(2)
def send_signal(stage):
    body = {"text": stage.pick([None, "It is green"]), "intent_id": stage.new_id()}
    stage.post(stage.actor(AGENTS), "/signals/built", body)


@move(0.7)
def answer_in_apml(stage):
    effect = '<effect kind="follow-up-turn"><prompt-text>Look</prompt-text></effect>'
    apml = f"<time-hook><delay-ms>90000</delay-ms>{effect}</time-hook>" * 2
    stage.post(stage.actor(AGENTS), "/hooks/apml", {"apml": apml, "intent_id": stage.new_id()})


@move(3)
def change_hook(stage):
    if hook := stage.one_of("hooks", status="active"):
        actor, about = stage.actor([hook["author"], "owner"]), {"hook_id": hook["hook_id"]}
        if stage.chance(0.35):
            stage.intend(actor, "cancel_hook", **about)
        else:
            stage.intend(actor, "reschedule_hook", {"schedule": schedule(stage)}, **about)
