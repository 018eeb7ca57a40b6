"""The tools that send intents."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from intentd.agents.worker_requests import opening_words
from intentd.bridge.reading_tools import LONGEST_WAIT_SECONDS, NOTHING_LEFT, after_review, page_of
from intentd.bridge.tool import Result, Tools
from intentd.client import Audience, Client
from intentd.client.base import audience, many
from intentd.client.project import project_globs
from intentd.protocol import intents as i
from intentd.protocol import masks
from intentd.protocol.intents import Reply, Strict
from intentd.protocol.problems import invalid
from intentd.protocol.requests import FINAL_STATUSES
from intentd.text import phrases as phrase_text
from intentd.text.approvals import approval_state, decision_text
from intentd.text.phrases import delivered, names, with_text
from intentd.text.tasks import standing

To = tuple[str, ...] | str | Audience

tools = Tools()


class RequestTaskArguments(i.RequestTask, kw_only=True):
    to: To
    here: Annotated[bool, Meta(description="worker sees your uncommitted files")] = False
    checkout: Annotated[None, Meta(extra_json_schema={"hidden": True})] = None
    review: Annotated[None, Meta(extra_json_schema={"hidden": True})] = None
    queue: Annotated[bool, Meta(description="if nobody matches, wait for one to join")] = False
    priority: i.Priority = "normal"


class UpdateTaskArguments(Strict, kw_only=True):
    task_id: str
    action: Literal["accept", "decline", "progress", "submit", "reassign", "cancel"]
    text: str | None = None
    percent: i.Percent | None = None
    artifacts: Annotated[
        tuple[str, ...] | str, Meta(description="submit: paths, commits, URLs")
    ] = ()
    commit: Annotated[str | None, Meta(description="submit: to check and land")] = None
    verdict: Annotated[i.Verdict | None, Meta(description="submit: of a review")] = None
    failed: Annotated[bool, Meta(description="decline: give up for good")] = False
    to: Annotated[To | None, Meta(description="reassign")] = None


class AskArguments(i.AskClarification, kw_only=True):
    text: str
    task_id: str | None = None
    choices: tuple[str, ...] = ()
    to: To | None = None


class AnswerArguments(i.AnswerClarification, kw_only=True):
    task_id: str
    text: str


class ApprovalArguments(Strict, kw_only=True):
    action: Literal["request", "respond", "wait", "cancel"]
    approval_id: str | None = None
    title: str | None = None
    text: str | None = None
    task_id: str | None = None
    to: To | None = None
    ttl_seconds: i.Seconds | None = None
    decision: i.Decision | None = None


class MessageArguments(i.SendMessage, kw_only=True):
    text: str
    to: To | None = None
    task_id: str | None = None
    thread_id: str | None = None


class PathsArguments(Strict, kw_only=True):
    action: Literal["reserve", "release"]
    paths: tuple[str, ...] | str = ()
    task_id: str | None = None
    ttl_seconds: i.Seconds | None = None


def _told(reply: Reply, words: str) -> str:
    return f"{words}\n{masks.notice(reply.masked)}" if reply.masked else words


@tools.add()
def request_task(client: Client, given: RequestTaskArguments) -> str:
    """Hand a task to others, or start a worker with to=new:codex (or claude-code, opencode,
    gemini, any); add here=true for a second opinion on your work. `assignment`: first (one wins),
    pick (you choose among claims) or collaborative. You review the result.
    """
    body = i.RequestTask(**{name: getattr(given, name) for name in i.RequestTask.__struct_fields__})
    to = audience(given.to)
    reply = client.send(
        body, to=replace(to, queue=to.queue or given.queue), priority=given.priority
    )
    words = opening_words(client, str(reply.task_id), here=given.here)
    return _told(reply, f"{words} News of it comes to your inbox.")


@tools.add()
def update_task(client: Client, given: UpdateTaskArguments) -> str:
    """Accept or decline an offer; report progress on, submit or hand back (decline) a task you
    hold; reassign or cancel one you requested.
    """
    task_id, text = given.task_id, given.text
    if given.failed and given.action != "decline":
        raise invalid("`failed` goes with decline.", "To give up, decline with failed=true.")
    match given.action:
        case "accept":
            reply = client.accept_task(task_id, text)
        case "decline":
            reply = client.decline_task(task_id, text, failed=given.failed)
        case "progress":
            reply = client.report_progress(task_id, text, percent=given.percent)
        case "submit":
            reply = client.submit_result(
                task_id,
                text,
                artifacts=given.artifacts,
                commit=given.commit or None,
                verdict=given.verdict,
            )
        case "reassign":
            reply = client.reassign_task(task_id, text, to=given.to or ())
        case "cancel":
            reply = client.cancel_task(task_id, text)
    yours = given.action == "accept" and not reply.approval_id
    next_step = " It is yours: do it, then submit." if yours else ""
    if given.action == "submit" and not reply.recipients:
        next_step = " End your turn; you will hear if anything more is needed."
    task = client.task(task_id)
    if given.action == "submit" and task.status == "completed":
        next_step = f" {NOTHING_LEFT}"
    return _told(reply, standing(task) + next_step)


@tools.add()
def ask(client: Client, given: AskArguments) -> str:
    """Ask a task's other parties, or with no task your user, and wait for the answer."""
    is_under_way = given.task_id and client.task(given.task_id).status not in FINAL_STATUSES
    if given.task_id and is_under_way and not given.choices:
        reply = client.ask_clarification(
            given.task_id, given.text, blocking=given.blocking, to=given.to
        )
    else:
        question = i.Question(text=given.text, choices=given.choices)
        reply = client.ask_question(
            question, task_id=given.task_id or None, blocking=given.blocking, to=given.to
        )
    number = reply.approval_id or reply.event_id
    return _told(reply, f"Question {number} is {delivered(reply)}. Watch your inbox.")


@tools.add()
def answer(client: Client, given: AnswerArguments) -> str:
    """Answer a question on a task: the oldest put to you, or the `question` with that number."""
    reply = client.answer_clarification(given.task_id, given.text, question=given.question)
    return _told(reply, f"The answer is {delivered(reply)}.")


@tools.add()
def approval(client: Client, given: ApprovalArguments) -> str | Result:
    """request: ask a human (or `to`) before something risky. wait: for its decision. cancel:
    withdraw it. respond: decide one put to you, such as the review of a result.
    """
    if given.action == "request":
        reply = client.request_approval(
            given.title or "",
            text=given.text,
            task_id=given.task_id,
            to=given.to,
            ttl_seconds=given.ttl_seconds,
        )
        return _told(
            reply,
            f"{reply.approval_id} awaits {names(reply.recipients)}. Do not go ahead "
            "until it is approved: wait for it, or watch your inbox.",
        )
    if given.approval_id is None:
        raise invalid(f"{given.action} needs `approval_id`.")
    if given.action == "wait":
        return _await_decision(client, given.approval_id)
    if given.action == "cancel":
        reply = client.cancel_approval(given.approval_id, given.text)
        return _told(reply, f"{reply.approval_id} is cancelled.")
    if given.decision is None:
        raise invalid("respond needs `decision`: approved or rejected.")
    reply = client.respond_approval(given.approval_id, given.decision, given.text)
    return _told(reply, f"{reply.approval_id} is {given.decision}.")


def _await_decision(client: Client, approval_id: str) -> str | Result:
    found = client.approval(approval_id, wait=LONGEST_WAIT_SECONDS)
    heading = f"{found.approval_id} is {approval_state(found)}."
    if found.status == "pending":
        return f"{heading} That is not a no: wait again, or watch your inbox."
    whole = with_text(heading, decision_text(found))
    if found.subject == "result" and found.task_id and found.requester == client.name:
        whole += after_review(client.name, client.task(found.task_id))
    return Result(page_of(whole, 1, found.approval_id), tells_of=found.close_event_id)


@tools.add()
def send_message(client: Client, given: MessageArguments) -> str:
    """Send a note `to` someone, or in a task or thread. It moves no task. With wake=false it waits
    until they next look.
    """
    reply = client.send_message(
        given.text, to=given.to, task_id=given.task_id, thread_id=given.thread_id, wake=given.wake
    )
    return _told(reply, f"#{reply.event_id} in {reply.thread_id} is {delivered(reply)}.")


@tools.add()
def paths(client: Client, given: PathsArguments) -> str:
    """Reserve globs (src/api/**) before you edit, while you hold `task_id` or for `ttl_seconds`;
    others are warned off. Release them (default: all) when done.
    """
    typed = many(given.paths)
    listed = [part for each in typed for part in ([each] if "{" in each else each.split(", "))]
    globs = project_globs(listed, Path(client.folder or Path.cwd()))
    if given.action == "release":
        client.release_paths(globs, task_id=given.task_id)
        return "Released."
    client.reserve_paths(globs, task_id=given.task_id, ttl_seconds=given.ttl_seconds)
    return f"You have reserved {phrase_text.globs(globs)}."
