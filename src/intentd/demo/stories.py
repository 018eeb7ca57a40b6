"""The scripts. Each participant learns what to do next from its own inbox, as an agent would."""

from datetime import datetime, time, timedelta

from intentd.client import Client, ClientError, Refusal
from intentd.demo.stage import Stage
from intentd.protocol import views

_INBOX_WAIT_SECONDS = 30


def _next(reader: Client, kind: str) -> views.Event:
    """The next unread item of this kind. Those before it are read on the way."""
    while items := reader.inbox(wait=_INBOX_WAIT_SECONDS).items:
        for item in items:
            reader.ack(item.event_id)
            if item.kind == kind:
                return item
    raise ClientError(f"The demo went wrong: {reader.name} never got a {kind}.")


def a_task(stage: Stage) -> Client:
    stage.say("Three scripted agents join; the human owner is scripted too. Ada asks for help.")
    ada = stage.cast.agent("ada", "planner")
    bo, cy = stage.cast.agent("bo", "coder"), stage.cast.agent("cy", "coder")
    ada.request_task("Fix the flaky reconnect test", to="all", text="It fails one run in ten.")

    stage.say("Bo and Cy both go for it. Only one can win.")
    task_id = str(_next(bo, "request_task").task_id)
    bo.accept_task(task_id)
    try:
        cy.accept_task(str(_next(cy, "request_task").task_id))
    except Refusal as refusal:
        stage.say(f"Cy is refused with {refusal.code}: {refusal.detail} Bo has a question.")

    bo.ask_clarification(task_id, "May I change the backoff, or only the test?")
    question = _next(ada, "ask_clarification")
    ada.answer_clarification(task_id, "Change the backoff.", question=question.event_id)
    _next(bo, "answer_clarification")
    bo.report_progress(task_id, "Two timers race after a drop.", percent=60)

    stage.say("Bo wants to do something risky, and asks a human first.")
    bo.request_approval("Restart the staging broker to reproduce it", task_id=task_id)

    stage.say(f"{task_id} is {bo.task(task_id).status}. Now the broker is killed, and restarted.")
    stage.kill()
    stage.start()
    pending = stage.owner.approvals(status="pending").items[0]
    stage.say(
        f"{task_id} is still {bo.task(task_id).status}, and {pending.approval_id} still waits."
    )
    stage.owner.respond_approval(pending.approval_id, "approved", "Staging only.")
    _next(bo, "respond_approval")

    stage.say("Bo hands in the result, and Ada reviews it.")
    bo.submit_result(task_id, "One timer now; 500 runs pass.", artifacts=["src/reconnect.py"])
    review = _next(ada, "submit_result")
    ada.respond_approval(str(review.approval_id), "approved", "Looks right.")
    return ada


def a_reminder(stage: Stage, ada: Client) -> None:
    stage.say("Ada learns of an interview, and asks the broker for a reminder an hour before.")
    stage.owner.send_message("I have an interview tomorrow at 9.", to=ada.name)
    thread_id = _next(ada, "send_message").thread_id
    budgets = ada.budgets()
    tomorrow = budgets.items[0].days[0].day + timedelta(days=1)
    reminder = ada.schedule_hook(
        "remind",
        {"target": "owner", "subject": "Interview at 9", "message": "Good luck!"},
        {"at": datetime.combine(tomorrow, time(8)).isoformat(), "timezone": budgets.timezone},
        thread_id=thread_id,
    )

    stage.say("It needs no permission, and a human's reminder costs no tokens. We skip the night.")
    stage.owner.reschedule_hook(str(reminder.hook_id), {"after_seconds": 0.5}, "Only a demo.")
    _next(stage.owner, "hook_fired")
