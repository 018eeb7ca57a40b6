"""`intentd task ...`"""

from collections.abc import Callable
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeVar

import click

from intentd.agents.worker_requests import opening_words
from intentd.cli import parameters as p
from intentd.cli import printing, several
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.cli.parameters import Words
from intentd.client import Audience, Client, ClientError
from intentd.client.lookup import diagnosis_of, predecessors, timeline
from intentd.protocol import views
from intentd.protocol.intents import Assignment, Reply, Verdict
from intentd.protocol.requests import TaskStatus
from intentd.text.events import is_bookkeeping
from intentd.text.phrases import delivered, with_text
from intentd.text.quoting import one_line, visible
from intentd.text.tasks import artifact_line, predecessor_card, standing, state_of, task_card
from intentd.text.workers import way_on

_task = click.argument("task_id", metavar="TASK", type=p.TASK)
_text = click.argument("text", nargs=-1, type=p.TEXT)
_needed_text = click.argument("text", nargs=-1, type=p.TEXT, required=True)
_to = click.option(
    "--to",
    multiple=True,
    required=True,
    type=p.TARGET,
    help="NAME, role:ROLE, cap:SKILL, all, or new:CLIENT for a worker.",
)
_queue = click.option("--queue", is_flag=True, help="If nobody matches, wait for one to join.")
_tokens = click.option(
    "--tokens", type=p.AMOUNT, help="A worker's cap, such as 500k. Default: `workers.task_tokens`."
)

F = TypeVar("F", bound=Callable[..., Any])


@group
def task() -> None:
    """Request, take, discuss and finish tasks.

    Any TEXT may be `-`, to read it from standard input. `accept`, `decline`, `reassign` and
    `cancel` take several tasks.
    """


def _done(session: Invocation, client: Client, reply: Reply) -> None:
    """Say where the task now stands, which is also what happens next."""
    session.emit(reply, lambda: standing(client.task(str(reply.task_id))))


def _for_each(
    session: Invocation,
    first_id: str,
    text: Words,
    send: Callable[[Client, str, str | None], Reply],
    to: Words = (),
) -> None:
    client = session.client_for(to)

    def act(task_id: str, note: str | None) -> tuple[Reply, Callable[[], str]]:
        reply = send(client, task_id, note)
        if to:  # a new worker's start is awaited, so that a missing client is named at once
            return reply, lambda: opening_words(client, task_id, here=True)
        return reply, lambda: standing(client.task(task_id))

    several.for_each(session, p.TASK, first_id, text, act)


def task_options(command: F) -> F:
    """Those that `task new` and `run` share."""
    options = (
        click.argument("title", nargs=-1, required=True, type=p.TEXT),
        p.details_option,
        click.option(
            "--constraint", "constraints", multiple=True, type=p.TEXT, help="Something to keep to."
        ),
        click.option(
            "--deliverable",
            "deliverables",
            multiple=True,
            type=p.TEXT,
            help="Something to hand in.",
        ),
        click.option("--assignment", type=p.one_of(Assignment), help="Default: the policy's."),
        click.option(
            "--depends-on", multiple=True, type=p.TASKS, help="Begin once TASK is completed."
        ),
        click.option("--follow-up-of", type=p.TASK, help="The task that this one reworks."),
        click.option(
            "--lease", "lease_seconds", type=p.DURATION, help="Reopen after this much silence."
        ),
        _queue,
        _tokens,
        click.option(
            "--here", is_flag=True, help="A worker starts from a snapshot of this checkout."
        ),
        p.project_option,
        p.priority_option,
        p.intent_id_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def request(
    client: Client,
    title: Words,
    to: Words,
    depends_on: tuple[list[str], ...],
    queue: bool,
    project: str | None,
    **fields: Any,
) -> Reply:
    audience = p.audience(client, to, project, queue=queue)
    needed = [each for listed in depends_on for each in listed]
    return client.request_task(" ".join(title), to=audience, depends_on=needed, **fields)


@task.command()
@_to
@task_options
@speaks
def new(session: Invocation, to: Words, **fields: Any) -> None:
    """Open a task, and offer it or start a worker for it."""
    client = session.client_for(to)
    reply = request(client, to=to, **fields)
    session.emit(reply, lambda: opening_words(client, str(reply.task_id), here=fields["here"]))


@task.command()
@_task
@click.option("--timeout", type=p.DURATION, help="Default: no limit.")
@speaks
def wait(session: Invocation, task_id: str, timeout: float | None) -> None:
    """Wait for a task's end. Exits with 0 only if it is completed.

    It also returns when the task's last worker has given up.
    """
    await_end(session, session.client(), task_id, timeout)


def await_end(session: Invocation, client: Client, task_id: str, seconds: float | None) -> None:
    ended = client.await_task(task_id, seconds)
    results = (each.text for each in ended.submissions if each.status == "approved")
    said = next(results, None) or (ended.worker.said if ended.worker else None)
    lines, worker = [with_text(standing(ended), said)], ended.worker
    if ended.status == "open" and worker and worker.outcome and worker.folder:
        lines.append(way_on(worker))
    session.emit(ended, "\n".join(lines))
    if ended.status != "completed":
        raise SystemExit(1)


@task.command("list")
@click.option("--status", type=p.one_of(TaskStatus), help="Default: all but final.")
@click.option("--all", "everything", is_flag=True, help="Finished tasks too.")
@p.project_filter
@click.option("--requester", type=p.NAME)
@click.option("--assignee", type=p.NAME)
@p.limit_option
@speaks
def list_tasks(session: Invocation, status: str | None, everything: bool, **filters: Any) -> None:
    """List the newest tasks."""
    wanted = status or (None if everything else "active")
    page = session.client().tasks(status=wanted, order="newest", **filters)
    page.items.reverse()
    rows = [
        (
            printing.bold(each.task_id),
            printing.coloured(state_of(each)),
            ", ".join(each.assignees),
            one_line(each.project or ""),
            one_line(each.title, 70),
        )
        for each in page.items
    ]
    empty = "No tasks. Open one with `intentd task new TITLE --to NAME`."
    if status or filters["project"] or filters["requester"] or filters["assignee"]:
        empty = "No tasks match."
    elif not everything:
        empty = "No tasks are under way; --all lists finished ones. `intentd task new` opens one."
    session.emit(page, printing.listing(rows, page.more, empty))


def print_task(session: Invocation, client: Client, task_id: str) -> None:
    task = client.task(task_id)

    def words() -> str:
        request, *rest = filterfalse(is_bookkeeping, timeline(client, task.thread_id))
        opening = printing.event_heading(request, printing.receipts(request))
        card = task_card(task, diagnosis_of(client, task.task_id))
        earlier = map(predecessor_card, predecessors(client, task))
        lines = [card, *earlier, "", opening, *map(printing.event_with_receipts, rest)]
        if task.artifacts:
            lines += (
                "",
                "Artifacts:",
                *(f"  {artifact_line(a)}" for a in task.artifacts),
            )
            lines.append(printing.dim(f"Save one with `intentd task save {task.task_id} NAME`."))
        return "\n".join(lines)

    session.emit(task, words)


@task.command()
@_task
@speaks
def show(session: Invocation, task_id: str) -> None:
    """Show a task with its whole thread, its cards and its artifacts."""
    print_task(session, session.client(), task_id)


@task.command()
@_task
@_text
@speaks
def accept(session: Invocation, task_id: str, text: Words) -> None:
    """Take a task that was offered to you."""
    _for_each(session, task_id, text, Client.accept_task)


@task.command()
@_task
@_text
@click.option("--failed", is_flag=True, help="Give up for good, in place of handing it back.")
@speaks
def decline(session: Invocation, task_id: str, text: Words, failed: bool) -> None:
    """Turn down an offer, or hand back a task."""
    _for_each(session, task_id, text, partial(Client.decline_task, failed=failed))


@task.command()
@_task
@_needed_text
@click.option("--to", multiple=True, type=p.TARGET, help="Default: the task's other parties.")
@click.option("--blocking/--no-blocking", default=True, help="Whether you wait for the answer.")
@speaks
def ask(session: Invocation, task_id: str, text: Words, to: Words, blocking: bool) -> None:
    """Ask a question about a task."""
    reply = session.client().ask_clarification(task_id, " ".join(text), blocking=blocking, to=to)
    session.emit(reply, f"Question {reply.event_id} is {delivered(reply)}.")


@task.command()
@_task
@_needed_text
@click.option("--question", type=p.EVENT, help="Default: the oldest one open to you.")
@speaks
def answer(session: Invocation, task_id: str, text: Words, question: int | None) -> None:
    """Answer a question about a task."""
    reply = session.client().answer_clarification(task_id, " ".join(text), question=question)
    session.emit(reply, f"The answer is {delivered(reply)}.")


@task.command()
@_task
@_text
@click.option("--percent", type=p.PERCENT)
@speaks
def progress(session: Invocation, task_id: str, text: Words, percent: float | None) -> None:
    """Report progress. It wakes nobody."""
    client, note = session.client(), several.only_one(p.TASK, task_id, text)
    _done(session, client, client.report_progress(task_id, note, percent=percent))


@task.command()
@_task
@_text
@click.option("--artifact", "artifacts", multiple=True, type=p.TEXT, help="A path, commit or URL.")
@click.option("--commit", metavar="REV", type=p.TEXT, help="Make it a change, to check and land.")
@click.option("--verdict", type=p.one_of(Verdict), help="Of the review of a change.")
@speaks
def submit(session: Invocation, task_id: str, text: Words, **fields: Any) -> None:
    """Hand in a result for review."""
    client, note = session.client(), several.only_one(p.TASK, task_id, text)
    _done(session, client, client.submit_result(task_id, note, **fields))


@task.command()
@_task
@_text
@_to
@_queue
@_tokens
@speaks
def reassign(
    session: Invocation, task_id: str, text: Words, to: Words, queue: bool, tokens: int | None
) -> None:
    """Take a task from its holders, and offer it to others or start a worker for it."""
    send = partial(Client.reassign_task, to=Audience.parse(*to, queue=queue), tokens=tokens)
    _for_each(session, task_id, text, send, to)


@task.command()
@_task
@_text
@speaks
def cancel(session: Invocation, task_id: str, text: Words) -> None:
    """End a task, with its pending approvals."""
    _for_each(session, task_id, text, Client.cancel_task)


@task.command("drop-dependency")
@_task
@click.argument("dependency", type=p.TASK)
@_text
@speaks
def drop_dependency(session: Invocation, task_id: str, dependency: str, text: Words) -> None:
    """Let a task start without one that it waits for, such as one that was cancelled."""
    client = session.client()
    _done(session, client, client.drop_dependency(task_id, dependency, p.joined(text)))


_SHORTEST_HASH = 6


@task.command()
@click.argument("task_id", metavar="TASK", type=p.TASK)
@click.argument("name", required=False)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, readable=False),
    help="A new file, or a folder. Default: its own name, here.",
)
@speaks
def save(session: Invocation, task_id: str, name: str | None, output: Path | None) -> None:
    """Save an artifact that a host put on a task. No file is overwritten.

    NAME is its name, or the start of its hash. Of several with one name, the newest is saved.
    """
    client = session.client()
    task = client.task(task_id)
    artifact = _chosen_artifact(task, name)
    if output is None or output.is_dir():
        # The host chose the name, and a dotfile can be run unasked.
        if name is None or artifact.name.startswith(".") or visible(artifact.name) != artifact.name:
            raise click.UsageError(
                f"That is {artifact_line(artifact)}. "
                + ("Give its name, or" if name is None else "For a name like that,")
                + " choose the file with --output."
            )
        output = (output or Path()) / Path(artifact.name).name
    data = client.artifact(task.task_id, artifact.sha256)
    with output.open("xb") as file:
        file.write(data)
    session.emit(
        {"path": str(output.absolute()), "artifact": artifact},
        f"Saved {artifact_line(artifact)} as {visible(str(output))}.",
    )


def _chosen_artifact(task: views.Task, name: str | None) -> views.Artifact:
    if name is None and len(task.artifacts) == 1:
        return task.artifacts[0]
    wanted = (name or "").strip()
    for each in reversed(task.artifacts):
        by_hash = len(wanted) >= _SHORTEST_HASH and each.sha256.startswith(wanted.lower())
        if by_hash or each.name == wanted:
            return each
    there = "".join(f"\n  {artifact_line(each)}" for each in task.artifacts)
    raise ClientError(
        f"Name one of the artifacts of {task.task_id}:{there}"
        if there
        else f"{task.task_id} has no artifacts."
    )
